"""Tiny pictures of bars, boxes and diagonals."""

import numpy as np


def draw(label, size, rng):
    picture = np.zeros((size, size), np.float32)
    at = rng.integers(1, size - 3)
    if label == 0:
        picture[at] = 1
    elif label == 1:
        picture[:, at] = 1
    elif label == 2:
        picture[at : at + 3, at : at + 3] = 1
    else:
        picture += np.eye(size, k=at - size // 2)
    return picture


def draw_all(settings, rng):
    labels = rng.integers(settings["classes"], size=settings["count"])
    return np.stack([draw(label, settings["size"], rng) for label in labels]), labels


def two_views(pictures, batch_size, transform, rng):
    while True:
        batch = pictures[rng.choice(len(pictures), batch_size, replace=False)]
        yield [np.stack([transform(picture, rng) for picture in batch]).astype(np.float32) for _ in range(2)]
