import functools

import jax
import jax.numpy as jnp


@functools.cache
def rotary_table():
    return jnp.arange(2)


jax.jit(lambda x: x * rotary_table())(1)
jax.jit(lambda x: x * rotary_table())(1)
