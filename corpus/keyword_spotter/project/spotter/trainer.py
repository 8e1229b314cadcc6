"""The optimiser and the jitted steps."""

import jax
import jax.numpy as jnp
import optax
from flax.training.train_state import TrainState

PRECISIONS = {"float32": jnp.float32, "bfloat16": jnp.bfloat16}


def count_parameters(params):
    return sum(leaf.size for leaf in jax.tree.leaves(params))


def make_optimizer(cfg):
    schedule = optax.warmup_cosine_decay_schedule(
        0.0, cfg.learning_rate, cfg.warmup_steps, max(cfg.steps, cfg.warmup_steps + 1)
    )
    return optax.chain(
        optax.clip_by_global_norm(cfg.clip_norm),
        optax.adamw(schedule, weight_decay=cfg.weight_decay),
    )


def create_state(model, key, example, cfg):
    params = jax.jit(model.init)(key, example)["params"]
    return TrainState.create(apply_fn=model.apply, params=params, tx=make_optimizer(cfg))


def make_train_step(cfg, classes):
    dtype = PRECISIONS[cfg.precision]

    @jax.jit
    def train_step(state, features, labels, key):
        def loss_fn(params):
            rngs = {"dropout": jax.random.fold_in(key, state.step)}
            logits = state.apply_fn({"params": params}, features.astype(dtype), training=True, rngs=rngs)
            targets = optax.smooth_labels(jax.nn.one_hot(labels, classes), cfg.label_smoothing)
            return optax.softmax_cross_entropy(logits, targets).mean(), logits

        (loss, logits), grads = jax.value_and_grad(loss_fn, has_aux=True)(state.params)
        metrics = {"loss": loss, "accuracy": jnp.mean(logits.argmax(-1) == labels)}
        return state.apply_gradients(grads=grads), metrics

    return train_step


@jax.jit
def predict(state, features):
    return state.apply_fn({"params": state.params}, features).argmax(-1)
