"""A stack of gated linear recurrences. Layers compute in the dtype of their input."""

import flax.linen as nn
import jax
import jax.numpy as jnp


def linear_recurrence(inputs, decay):
    """A running average over the leading axis, with one rate for each channel."""

    def step(state, frame):
        state = decay * state + frame
        return state, state

    _, states = jax.lax.scan(step, jnp.zeros_like(inputs[0]), inputs)
    return states


class Recurrence(nn.Module):
    @nn.compact
    def __call__(self, x):
        width = x.shape[-1]
        rate = self.param("rate", lambda _: jnp.linspace(0.0, 4.0, width))
        values, gate = jnp.split(nn.Dense(2 * width, dtype=x.dtype)(x), 2, axis=-1)
        states = linear_recurrence(values.swapaxes(0, 1), nn.sigmoid(rate)).swapaxes(0, 1)
        return states * nn.silu(gate)


class Block(nn.Module):
    expansion: int
    dropout: float

    @nn.compact
    def __call__(self, x, training):
        width = x.shape[-1]
        x = x + Recurrence()(nn.RMSNorm(dtype=x.dtype)(x))
        hidden = nn.Dense(self.expansion * width, dtype=x.dtype)(nn.RMSNorm(dtype=x.dtype)(x))
        hidden = nn.Dropout(self.dropout, deterministic=not training)(nn.gelu(hidden))
        return x + nn.Dense(width, dtype=x.dtype)(hidden)


class KeywordSpotter(nn.Module):
    classes: int
    width: int
    depth: int
    expansion: int
    dropout: float

    @nn.compact
    def __call__(self, features, training=False):
        x = nn.Dense(self.width, dtype=features.dtype)(features)
        for _ in range(self.depth):
            x = Block(self.expansion, self.dropout)(x, training)
        return nn.Dense(self.classes)(x.mean(axis=1))
