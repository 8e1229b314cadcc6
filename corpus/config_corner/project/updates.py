"""Update rules and learning rate schedules."""

import math

import jax
import jax.numpy as jnp

RULES = {
    "sgd": lambda grad, velocity: grad,
    "momentum": lambda grad, velocity: velocity,
    "nesterov": lambda grad, velocity: grad + 0.9 * velocity,
    "sign": lambda grad, velocity: jnp.sign(velocity),
}


def rate_at(args, step):
    done = step / args.steps
    shares = {"constant": 1.0, "linear": 1 - done, "cosine": (1 + math.cos(math.pi * done)) / 2}
    return args.lr * shares[args.schedule]


def apply(args, params, velocity, grads, rate):
    if args.clip:
        grads = jax.tree.map(lambda grad: jnp.clip(grad, -1, 1), grads)
    velocity = jax.tree.map(lambda old, grad: 0.9 * old + grad, velocity, grads)
    steps = jax.tree.map(RULES[args.optimizer], grads, velocity)
    return jax.tree.map(lambda weight, step: weight - rate * step, params, steps), velocity
