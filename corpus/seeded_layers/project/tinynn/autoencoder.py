"""Layers, and the autoencoder that is made of them."""

import jax
import jax.numpy as jnp

from . import initializers
from .module import Module, parameter


class Affine(Module):
    def __init__(self, outputs, init, name, weight=None):
        super().__init__(name)
        self.outputs = outputs
        self.init = initializers.BY_NAME[init]
        self.weight = weight

    def forward(self, x):
        if self.weight is None:
            self.weight = parameter("weight", (x.shape[-1], self.outputs), self.init)
        return x @ self.weight + parameter("bias", (self.outputs,), initializers.zeros)


class Gain(Module):
    def forward(self, x):
        return x * parameter("gain", x.shape[-1:], initializers.ones)


class Autoencoder(Module):
    def __init__(self, cfg, name):
        super().__init__(name)
        self.cfg = cfg
        self.activation = getattr(jax.nn, cfg.activation)

    def forward(self, x):
        sizes = [x.shape[-1], *self.cfg.encoder, self.cfg.code]
        encoders = [Affine(size, self.cfg.init, f"encode_{i}") for i, size in enumerate(sizes[1:])]
        for layer in encoders:
            x = self.activation(layer(x))
        code = x
        for i in reversed(range(len(encoders))):
            shared = encoders[i].weight.T if self.cfg.tied else None
            x = Affine(sizes[i], self.cfg.init, f"decode_{i}", shared)(x)
            if i:
                x = self.activation(x)
        return Gain("output")(x), code


def make_objective(apply, sparsity):
    def objective(params, noisy, clean):
        rebuilt, code = apply(params, noisy)
        return jnp.mean((rebuilt - clean) ** 2) + sparsity * jnp.abs(code).mean()

    return objective
