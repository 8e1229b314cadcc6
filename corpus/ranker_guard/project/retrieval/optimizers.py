"""Builds the optimiser, and undoes loss scaling."""

import jax
import jax.numpy as jnp
import optax


def create_schedule(config, num_steps):
    if config.schedule == "constant":
        return config.learning_rate
    if config.schedule == "linear":
        return optax.linear_schedule(config.learning_rate, 0.0, num_steps)
    if config.schedule == "cosine":
        return optax.cosine_decay_schedule(config.learning_rate, num_steps)
    raise ValueError(f"Unknown schedule: {config.schedule}")


def create_optimizer(config, num_steps):
    tx = getattr(optax, config.name)(create_schedule(config, num_steps))
    if config.max_norm:
        tx = optax.chain(optax.clip_by_global_norm(config.max_norm), tx)
    if config.skip_nonfinite:
        tx = optax.apply_if_finite(tx, max_consecutive_errors=config.skip_nonfinite)
    return tx


def unscale(grads, loss_scale):
    """Divides in float32, so that small gradients survive."""
    return jax.tree.map(lambda g: g.astype(jnp.float32) / loss_scale, grads)
