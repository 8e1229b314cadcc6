"""Windows of a sensor's output, a few of which hold a fault."""

import numpy as np


def waves(t, rng):
    return np.sin(2 * np.pi * (rng.uniform(1, 2) * t + rng.random()))


def pulses(t, rng):
    return np.exp(-(((t - rng.uniform(0.2, 0.8)) / 0.15) ** 2))


def spike(window, rng):
    window[rng.integers(len(window))] += rng.choice([-3, 3])


def stuck(window, rng):
    start = rng.integers(len(window) // 2)
    window[start:] = window[start]


def make(cfg, rng):
    shape = {"waves": waves, "pulses": pulses}[cfg.kind]
    t = np.linspace(0, 1, cfg.length)
    windows = np.stack([shape(t, rng) for _ in range(cfg.size)]).astype(np.float32)
    is_anomaly = rng.random(cfg.size) < cfg.anomalies
    for index in np.flatnonzero(is_anomaly):
        fault = spike if rng.random() < 0.5 else stuck
        fault(windows[index], rng)
    return windows, is_anomaly


def corrupted_batches(windows, size, corruption, rng):
    while True:
        clean = windows[rng.integers(len(windows), size=size)]
        yield clean * (rng.random(clean.shape) > corruption), clean
