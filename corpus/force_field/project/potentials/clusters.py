"""Reference data: Langevin dynamics of a cluster under a Morse potential."""

from typing import NamedTuple

import numpy as np

from .units import SYMBOLS

WELL_DEPTH = 0.3
STIFFNESS = 1.5
TIME_STEP = 0.02
STEPS_BETWEEN_FRAMES = 5


class Frames(NamedTuple):
    positions: np.ndarray
    species: np.ndarray
    energy: np.ndarray
    forces: np.ndarray

    def take(self, index):
        return Frames(*(column[index] for column in self))

    def shuffled_batches(self, size, rng):
        order = rng.permutation(len(self.energy))
        for start in range(0, len(order) - size + 1, size):
            yield self.take(order[start : start + size])


def morse(positions, species):
    energy, forces = 0.0, np.zeros_like(positions)
    for i in range(len(positions)):
        for j in range(i):
            bond = positions[i] - positions[j]
            length = np.sqrt(bond @ bond)
            decay = np.exp(-STIFFNESS * (length - 1.0 - 0.1 * (species[i] + species[j])))
            energy += WELL_DEPTH * (decay**2 - 2 * decay)
            push = 2 * WELL_DEPTH * STIFFNESS * (decay**2 - decay) * bond / length
            forces[i] += push
            forces[j] -= push
    return energy, forces


def lattice(atoms):
    side = int(np.ceil(atoms ** (1 / 3)))
    return 1.1 * np.indices((side,) * 3).reshape(3, -1).T[:atoms]


def generate(system, rng):
    species = rng.integers(system.species, size=system.atoms)
    positions = lattice(system.atoms)
    kick = np.sqrt(2 * system.temperature * TIME_STEP)
    rows = []
    for step in range(system.frames * STEPS_BETWEEN_FRAMES):
        energy, forces = morse(positions, species)
        if step % STEPS_BETWEEN_FRAMES == 0:
            rows.append((positions.astype(np.float32), species, np.float32(energy), forces.astype(np.float32)))
        positions = positions + TIME_STEP * forces + kick * rng.normal(size=positions.shape)
    return Frames(*map(np.stack, zip(*rows, strict=True)))


def to_xyz(frames):
    lines = []
    for positions, species, energy, _ in zip(*frames, strict=True):
        lines += [str(len(species)), f"energy={energy:.6f}"]
        for kind, (x, y, z) in zip(species, positions, strict=True):
            lines.append(f"{SYMBOLS[kind]} {x:.5f} {y:.5f} {z:.5f}")
    return "\n".join(lines) + "\n"
