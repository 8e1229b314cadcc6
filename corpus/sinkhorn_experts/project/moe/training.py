"""The job itself."""

import jax.numpy as jnp
import optax
from flax import nnx

from moe import diagnostics
from moe.mixture import Mixture
from moe.regimes import PiecewiseLinear
from moe.routing import balance_penalty


def objective(model, x, y, balance_weight):
    predicted, weights = model(x)
    return jnp.mean(optax.huber_loss(predicted, y)) + balance_weight * balance_penalty(weights), weights


@nnx.jit
def train_step(model, optimizer, x, y, balance_weight):
    (loss, weights), grads = nnx.value_and_grad(objective, has_aux=True)(model, x, y, balance_weight)
    optimizer.update(model, grads)
    return loss, weights


def run(job):
    target = PiecewiseLinear(job.regression, job.seed)
    model = Mixture(job, nnx.Rngs(job.seed))
    optimizer = nnx.Optimizer(model, optax.adagrad(job.adagrad.rate), wrt=nnx.Param)
    losses = []
    for _ in range(job.steps):
        x, y, regimes = target.draw()
        loss, weights = train_step(model, optimizer, x, y, job.router.balance_weight)
        losses.append(float(loss))
    return diagnostics.summarise(losses, weights, regimes)
