import jax.numpy as jnp

heads = 4
key = jnp.zeros((1, 1, 1, 2))
batch, length, _, size = key.shape
key.reshape(batch, length, heads, size // 2, 2)
