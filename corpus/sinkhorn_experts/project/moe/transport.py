"""Sinkhorn's algorithm: scales a positive matrix until its rows and columns have the given sums."""

import jax
import jax.numpy as jnp
from jax.scipy.special import logsumexp


def sweep(log_plan):
    tokens, experts = log_plan.shape
    log_plan = log_plan - logsumexp(log_plan, axis=0, keepdims=True) + jnp.log(tokens / experts)
    return log_plan - logsumexp(log_plan, axis=1, keepdims=True)


def imbalance(log_plan):
    tokens, experts = log_plan.shape
    return jnp.abs(jnp.exp(log_plan).sum(axis=0) * experts / tokens - 1).max()


def fixed_sweeps(logits, iterations):
    return jax.lax.fori_loop(0, iterations, lambda _, log_plan: sweep(log_plan), logits)


def until_balanced(logits, iterations, tolerance):
    def keep_going(state):
        count, log_plan = state
        return (count < iterations) & (imbalance(log_plan) > tolerance)

    def body(state):
        count, log_plan = state
        return count + 1, sweep(log_plan)

    return jax.lax.while_loop(keep_going, body, (1, sweep(logits)))[1]


def sinkhorn(logits, iterations, tolerance=None):
    if tolerance is None:
        return jnp.exp(fixed_sweeps(logits, iterations))
    return jnp.exp(until_balanced(logits, iterations, tolerance))
