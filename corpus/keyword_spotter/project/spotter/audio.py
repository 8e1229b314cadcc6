"""Synthetic keywords, and the spectrograms that the model sees."""

import numpy as np


def chirp(start_hz, end_hz, times):
    sweep = (end_hz - start_hz) / times[-1]
    return np.sin(2 * np.pi * (start_hz * times + 0.5 * sweep * times**2))


def synthesize(cfg, rng):
    """Each keyword is a chirp of its own, at a random pitch, in noise."""
    times = np.arange(int(cfg.sample_rate * cfg.clip_seconds)) / cfg.sample_rate
    labels = rng.integers(len(cfg.keywords), size=cfg.examples)
    clips = []
    for label in labels:
        pitch = rng.uniform(0.9, 1.1)
        clip = chirp(pitch * (200 + 150 * label), pitch * (1400 - 180 * label), times)
        clips.append(clip * np.hanning(len(times)) + cfg.noise * rng.normal(size=len(times)))
    return np.stack(clips), labels


def filter_bank(bins, bands):
    centres = np.geomspace(1, bins - 1, bands + 2)
    distance = np.abs(np.arange(bins)[:, None] - centres[1:-1])
    return np.maximum(0, 1 - distance / np.maximum(np.diff(centres)[1:], 1))


def log_spectrogram(clips, cfg):
    frames = np.lib.stride_tricks.sliding_window_view(clips, cfg.frame_length, axis=1)[:, :: cfg.hop_length]
    power = np.abs(np.fft.rfft(frames * np.hanning(cfg.frame_length))) ** 2
    energies = np.log(power @ filter_bank(power.shape[-1], cfg.bands) + 1e-6)
    return ((energies - energies.mean()) / energies.std()).astype(np.float32)


def mask_frames(features, cfg, rng):
    masked = features.copy()
    for example in masked:
        for _ in range(cfg.time_masks):
            start = rng.integers(len(example) - cfg.mask_width)
            example[start : start + cfg.mask_width] = 0
    return masked


def batches(features, labels, batch_size, rng):
    while True:
        order = rng.permutation(len(features))
        for start in range(0, len(order) - batch_size + 1, batch_size):
            chosen = order[start : start + batch_size]
            yield features[chosen], labels[chosen]
