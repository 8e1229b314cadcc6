"""All experts run on all examples; the router's weights mix their answers."""

import jax.numpy as jnp
from flax import nnx

from moe.routing import Router


class Experts(nnx.Module):
    def __init__(self, inputs, spec, rngs):
        self.first = nnx.Param(rngs.normal((spec.count, inputs, spec.hidden)) * inputs**-0.5)
        self.second = nnx.Param(jnp.full((spec.count, spec.hidden), 0.1))
        self.offset = nnx.Param(jnp.zeros(spec.count))

    def __call__(self, x):
        hidden = nnx.relu(jnp.einsum("bi,eih->beh", x, self.first[...]))
        return jnp.einsum("beh,eh->be", hidden, self.second[...]) + self.offset[...]


class Mixture(nnx.Module):
    def __init__(self, job, rngs):
        inputs = job.regression.inputs
        self.router = Router.kinds[job.router.kind](inputs, job.experts.count, job.router, rngs)
        self.experts = Experts(inputs, job.experts, rngs)

    def __call__(self, x):
        weights = self.router(x)
        return (weights * self.experts(x)).sum(axis=1), weights
