"""Ways to tell attention where a token is."""

import functools

import jax.numpy as jnp

from .registry import register


def angles(length, width, base):
    return jnp.outer(jnp.arange(length), base ** (-jnp.arange(0, width, 2) / width))


@functools.cache
def rotary_table(length, width, base):
    """Shared by all layers, and by queries and keys."""
    theta = angles(length, width, base)[:, None]
    return jnp.cos(theta), jnp.sin(theta)


class Positions:
    def __init__(self, base=10000.0):
        self.base = base

    def on_input(self, x):
        return x

    def on_heads(self, x):
        return x


@register("positions", "sinusoidal")
class Sinusoidal(Positions):
    def on_input(self, x):
        theta = angles(x.shape[1], x.shape[2], self.base)
        return x + jnp.concatenate([jnp.sin(theta), jnp.cos(theta)], axis=-1)


@register("positions", "rotary")
class Rotary(Positions):
    def on_heads(self, x):
        cos, sin = rotary_table(x.shape[1], x.shape[3], self.base)
        first, second = jnp.split(x, 2, axis=-1)
        return jnp.concatenate([first * cos - second * sin, first * sin + second * cos], axis=-1)
