"""Mixer layers as plain functions. The weights of all layers are stacked along the first axis."""

import jax
import jax.numpy as jnp
import numpy as np

ACTIVATIONS = {"gelu": jax.nn.gelu, "silu": jax.nn.silu, "relu": jax.nn.relu}


def normal(rng, *shape):
    return (rng.normal(size=shape) / np.sqrt(shape[-2])).astype(np.float32)


def init(cfg, task, rng):
    hidden = cfg.width * cfg.expansion
    return {
        "embedding": normal(rng, task.vocabulary, cfg.width),
        "layers": {
            "scale": np.ones((cfg.layers, 2, cfg.width), np.float32),
            "mix": normal(rng, cfg.layers, task.length, task.length),
            "up": normal(rng, cfg.layers, cfg.width, hidden),
            "down": normal(rng, cfg.layers, hidden, cfg.width),
        },
    }


def embed(table, tokens):
    return jax.nn.one_hot(tokens, len(table)) @ table


def unembed(table, x):
    return rms_norm(x, 1.0) @ table.T


def rms_norm(x, scale):
    return scale * x * jax.lax.rsqrt(jnp.mean(x * x, axis=-1, keepdims=True) + 1e-6)


def layer(weights, x, activation):
    x = x + jnp.einsum("bld,lm->bmd", rms_norm(x, weights["scale"][0]), weights["mix"])
    return x + activation(rms_norm(x, weights["scale"][1]) @ weights["up"]) @ weights["down"]


def stack(weights, x, activation):
    for index in range(len(weights["mix"])):
        x = layer({name: value[index] for name, value in weights.items()}, x, activation)
    return x


def cross_entropy(logits, targets):
    chosen = jax.nn.one_hot(targets, logits.shape[-1]) * jax.nn.log_softmax(logits)
    return -chosen.sum(axis=-1).mean()
