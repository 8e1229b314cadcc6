"""The energy of a cluster is a sum over atoms, of a network of each atom's radial surroundings."""

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np

from . import geometry


def gaussian_basis(distances, size, cutoff):
    centres = jnp.linspace(0.5, cutoff, size)
    return jnp.exp(-(((distances[..., None] - centres) * size / cutoff) ** 2))


def chebyshev_basis(distances, size, cutoff):
    x = 2 * distances / cutoff - 1
    terms = [jnp.ones_like(x), x]
    while len(terms) < size:
        terms.append(2 * x * terms[-1] - terms[-2])
    return jnp.stack(terms[:size], axis=-1)


BASES = {"gaussian": gaussian_basis, "chebyshev": chebyshev_basis}


class Dense(eqx.Module):
    weight: jax.Array
    bias: jax.Array

    def __init__(self, inputs, outputs, rng):
        self.weight = (rng.normal(size=(inputs, outputs)) / np.sqrt(inputs)).astype(np.float32)
        self.bias = np.zeros(outputs, np.float32)

    def __call__(self, x):
        return x @ self.weight + self.bias


class Potential(eqx.Module):
    radial: Dense
    element: Dense
    readout: Dense
    cutoff: float = eqx.field(static=True)
    basis: str = eqx.field(static=True)

    def __init__(self, settings, species, rng):
        self.radial = Dense(settings.basis_size, settings.hidden, rng)
        self.element = Dense(species, settings.hidden, rng)
        self.readout = Dense(settings.hidden, 1, rng)
        self.cutoff = settings.cutoff
        self.basis = settings.basis

    def surroundings(self, positions, elements):
        distances = geometry.pair_distances(geometry.centre(positions))
        expanded = BASES[self.basis](distances, len(self.radial.weight), self.cutoff)
        filters = self.radial(expanded) * geometry.cosine_envelope(distances, self.cutoff)[..., None]
        mask = geometry.neighbour_mask(distances, self.cutoff)
        return jnp.where(mask[..., None], filters * elements, 0.0).sum(axis=1)

    def __call__(self, positions, species):
        elements = self.element(jax.nn.one_hot(species, len(self.element.weight)))
        return self.readout(jnp.tanh(elements + self.surroundings(positions, elements))).sum()
