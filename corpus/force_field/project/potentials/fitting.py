"""Least squares on energies and forces."""

import equinox as eqx
import jax
import jax.numpy as jnp
import optax


def energy_error(potential, frames):
    predicted = jax.vmap(potential)(frames.positions, frames.species)
    return jnp.mean((predicted - frames.energy) ** 2) / frames.positions.shape[1]


def force_error(potential, frames):
    predicted = -jax.vmap(jax.grad(potential))(frames.positions, frames.species)
    return jnp.mean((predicted - frames.forces) ** 2)


class Fitter:
    def __init__(self, potential, settings):
        self.potential = potential
        self.settings = settings
        self.optimizer = optax.sgd(settings.rate)
        self.state = self.optimizer.init(potential)
        self._update = eqx.filter_jit(self.update)

    def loss(self, potential, frames):
        total = self.settings.energy_weight * energy_error(potential, frames)
        if self.settings.force_weight:
            total += self.settings.force_weight * force_error(potential, frames)
        return total

    def update(self, potential, state, frames):
        loss, grads = eqx.filter_value_and_grad(self.loss)(potential, frames)
        updates, state = self.optimizer.update(grads, state)
        return eqx.apply_updates(potential, updates), state, loss

    def step(self, frames):
        self.potential, self.state, loss = self._update(self.potential, self.state, frames)
        return float(loss)
