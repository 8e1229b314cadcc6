"""Integrate the learnt field, and score the samples."""

from functools import partial

import jax
import numpy as np


def euler(field, x, t, dt):
    return x + dt * field(x, t)


def midpoint(field, x, t, dt):
    return x + dt * field(x + 0.5 * dt * field(x, t), t + 0.5 * dt)


SOLVERS = {"euler": euler, "midpoint": midpoint}


@partial(jax.jit, static_argnums=(2, 3))
def sample(model, noise, solver, steps):
    def trajectory(x):
        return jax.lax.fori_loop(0, steps, lambda i, x: SOLVERS[solver](model, x, i / steps, 1 / steps), x)

    return jax.vmap(trajectory)(noise)


def mean_distance(a, b):
    return np.linalg.norm(a[:, None] - b[None], axis=-1).mean()


def energy_distance(a, b):
    return float(2 * mean_distance(a, b) - mean_distance(a, a) - mean_distance(b, b))


def scatter_plot(points, rows=12, columns=40, reach=2.5):
    """A picture of the samples for the terminal."""
    limits = [(-reach, reach)] * 2
    counts, _, _ = np.histogram2d(-points[:, 1], points[:, 0], bins=(rows, columns), range=limits)
    shades = " .:*#"
    levels = np.minimum(counts.astype(int), len(shades) - 1)
    return "\n".join("".join(shades[level] for level in row) for row in levels)
