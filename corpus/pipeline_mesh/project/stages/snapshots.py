"""Weights on disk, gathered from all devices."""

from pathlib import Path

import jax
import numpy as np


class Snapshots:
    def __init__(self, folder, keep):
        self.folder = Path(folder)
        self.keep = keep

    def existing(self):
        return sorted(self.folder.glob("step-*.npz"))

    def save(self, step, params):
        self.folder.mkdir(parents=True, exist_ok=True)
        np.savez(self.folder / f"step-{step:06d}.npz", *jax.device_get(jax.tree.leaves(params)))
        for stale in self.existing()[: -self.keep]:
            stale.unlink()

    def restore(self, params):
        """The newest snapshot and its step, or these weights and step 0."""
        if not self.existing():
            return 0, params
        newest = self.existing()[-1]
        with np.load(newest) as stored:
            leaves = [stored[f"arr_{index}"] for index in range(len(stored.files))]
        return int(newest.stem.removeprefix("step-")), jax.tree.unflatten(jax.tree.structure(params), leaves)
