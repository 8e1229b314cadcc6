"""Random changes that keep a picture's class."""

import numpy as np


class Shift:
    def __init__(self, pixels):
        self.pixels = pixels

    def __call__(self, picture, rng):
        return np.roll(picture, rng.integers(-self.pixels, self.pixels + 1, size=2), axis=(0, 1))


class Flip:
    def __init__(self, probability):
        self.probability = probability

    def __call__(self, picture, rng):
        return picture[::-1, ::-1] if rng.random() < self.probability else picture


class Noise:
    def __init__(self, scale):
        self.scale = scale

    def __call__(self, picture, rng):
        return picture + self.scale * rng.normal(size=picture.shape)


class Cutout:
    def __init__(self, size):
        self.size = size

    def __call__(self, picture, rng):
        top, left = rng.integers(len(picture) - self.size, size=2)
        picture = picture.copy()
        picture[top : top + self.size, left : left + self.size] = 0
        return picture


class Compose:
    def __init__(self, transforms):
        self.transforms = transforms

    @classmethod
    def from_recipe(cls, entries):
        known = {kind.__name__.lower(): kind for kind in (Shift, Flip, Noise, Cutout)}
        return cls([known[entry["name"]](**{k: v for k, v in entry.items() if k != "name"}) for entry in entries])

    def __call__(self, picture, rng):
        for transform in self.transforms:
            picture = transform(picture, rng)
        return picture
