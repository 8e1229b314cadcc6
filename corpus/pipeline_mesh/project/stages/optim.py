"""Two optimisers with one buffer each."""

from dataclasses import dataclass

import jax
import jax.numpy as jnp


class Optimizer:
    def init(self, params):
        return jax.tree.map(jnp.zeros_like, params)

    def apply(self, params, grads, buffers):
        buffers = jax.tree.map(self.accumulate, buffers, grads)
        return jax.tree.map(self.move, params, grads, buffers), buffers


@dataclass
class Momentum(Optimizer):
    rate: float
    beta: float = 0.9
    nesterov: bool = False

    def accumulate(self, buffer, grad):
        return self.beta * buffer + grad

    def move(self, param, grad, buffer):
        direction = grad + self.beta * buffer if self.nesterov else buffer
        return param - self.rate * direction


@dataclass
class SignDescent(Optimizer):
    rate: float
    beta: float = 0.9
    decay: float = 0.0

    def accumulate(self, buffer, grad):
        return self.beta * buffer + (1 - self.beta) * grad

    def move(self, param, grad, buffer):
        return param - self.rate * (jnp.sign(buffer) + self.decay * param)
