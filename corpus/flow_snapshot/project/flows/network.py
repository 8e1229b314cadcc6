"""The velocity of a point at a time."""

import equinox as eqx
import jax
import jax.numpy as jnp


class TimeEmbedding(eqx.Module):
    features: int = eqx.field(static=True)

    def __call__(self, t):
        angles = t * jnp.pi * 2.0 ** jnp.arange(self.features // 2)
        return jnp.concatenate([jnp.sin(angles), jnp.cos(angles)])


class VelocityField(eqx.Module):
    embed_time: TimeEmbedding
    stem: eqx.nn.Linear
    hidden: list
    head: eqx.nn.Linear

    def __init__(self, dimensions, settings, *, key):
        stem_key, head_key, *keys = jax.random.split(key, settings.depth + 2)
        self.embed_time = TimeEmbedding(settings.time_features)
        self.stem = eqx.nn.Linear(dimensions + settings.time_features, settings.width, use_bias=False, key=stem_key)
        self.hidden = [eqx.nn.Linear(settings.width, settings.width, key=k) for k in keys]
        self.head = eqx.nn.Linear(settings.width, dimensions, use_bias=False, key=head_key)

    def __call__(self, x, t):
        h = self.stem(jnp.concatenate([x, self.embed_time(t)]))
        for layer in self.hidden:
            h = h + layer(jax.nn.silu(h))
        return self.head(h)
