"""Functions from a key and a shape to weights."""

import math

import jax
import jax.numpy as jnp


def zeros(key, shape):
    return jnp.zeros(shape)


def ones(key, shape):
    return jnp.ones(shape)


def scaled_uniform(gain, fan):
    def initializer(key, shape):
        limit = math.sqrt(3 * gain / fan(*shape))
        return jax.random.uniform(key, shape, minval=-limit, maxval=limit)

    return initializer


BY_NAME = {
    "lecun": scaled_uniform(1, lambda inputs, outputs: inputs),
    "he": scaled_uniform(2, lambda inputs, outputs: inputs),
    "glorot": scaled_uniform(2, lambda inputs, outputs: inputs + outputs),
}
