import jax
import jax.numpy as jnp

decay = jnp.ones(1)
inputs = jnp.ones((1, 1), jnp.bfloat16)


def step(state, frame):
    return decay * state, state


jax.lax.scan(step, jnp.zeros_like(inputs[0]), inputs)
