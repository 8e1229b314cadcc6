"""Routers give each example a weight for each expert."""

import jax
import jax.numpy as jnp
from flax import nnx

from moe.transport import sinkhorn


class Router(nnx.Module):
    kinds = {}  # noqa: RUF012

    def __init_subclass__(cls, kind, **options):
        super().__init_subclass__(**options)
        Router.kinds[kind] = cls

    def __init__(self, inputs, experts, spec, rngs):
        self.scores = nnx.Linear(inputs, experts, use_bias=False, rngs=rngs)
        self.temperature = spec.temperature
        self.iterations = spec.iterations
        self.tolerance = spec.get("tolerance")

    def __call__(self, x):
        return self.weights(self.scores(x) / self.temperature)


class SoftmaxRouter(Router, kind="softmax"):
    def weights(self, logits):
        return jax.nn.softmax(logits)


class TopTwoRouter(Router, kind="top2"):
    def weights(self, logits):
        second_best = jax.lax.top_k(logits, 2)[0][:, -1:]
        return jax.nn.softmax(logits, where=logits >= second_best)


class SinkhornRouter(Router, kind="sinkhorn"):
    def weights(self, logits):
        return sinkhorn(logits, self.iterations, self.tolerance)


def balance_penalty(weights):
    experts = weights.shape[1]
    chosen = jax.nn.one_hot(weights.argmax(axis=1), experts).mean(axis=0)
    return experts * jnp.sum(chosen * weights.mean(axis=0))
