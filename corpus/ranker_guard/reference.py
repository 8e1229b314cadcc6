import jax.numpy as jnp
import optax

params = jnp.ones(1, jnp.bfloat16)
tx = optax.apply_if_finite(optax.adam(0.01), 1)
tx.update(params.astype(jnp.float32), tx.init(params))
