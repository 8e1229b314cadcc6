"""Two-dimensional densities, and straight paths to them from Gaussian noise."""

import numpy as np


def moons(size, rng):
    angle = rng.uniform(0, np.pi, size)
    lower = rng.random(size) < 0.5
    x = np.where(lower, 1 - np.cos(angle), np.cos(angle))
    y = np.where(lower, 0.5 - np.sin(angle), np.sin(angle))
    return np.stack([x, y], axis=1)


def ring(size, rng):
    angle = 2 * np.pi * rng.integers(8, size=size) / 8
    return np.stack([np.cos(angle), np.sin(angle)], axis=1)


def spiral(size, rng):
    turn = np.sqrt(rng.random(size)) * 3 * np.pi
    return np.stack([turn * np.cos(turn), turn * np.sin(turn)], axis=1) / 10


DENSITIES = {"moons": moons, "ring": ring, "spiral": spiral}


class Dataset:
    def __init__(self, settings, rng):
        points = DENSITIES[settings.name](settings.size, rng)
        points += settings.noise * rng.normal(size=points.shape)
        points = ((points - points.mean(0)) / points.std(0)).astype(np.float32)
        self.validation, self.train = np.split(points, [settings.batch_size])
        self.batch_size = settings.batch_size
        self.dimensions = points.shape[1]
        self.rng = rng
        self.validation_batch = self.paths_to(self.validation)

    def paths_to(self, points):
        noise = self.rng.normal(size=points.shape).astype(np.float32)
        times = self.rng.random(len(points), dtype=np.float32)
        between = (1 - times[:, None]) * noise + times[:, None] * points
        return between, times, points - noise

    def next_batch(self):
        return self.paths_to(self.rng.choice(self.train, self.batch_size))
