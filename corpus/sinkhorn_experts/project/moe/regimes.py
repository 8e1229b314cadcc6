"""A target that is a different linear function in each region of the input space."""

import numpy as np


class PiecewiseLinear:
    def __init__(self, spec, seed):
        self.spec = spec
        self.rng = np.random.default_rng(seed)
        self.anchors = self.rng.normal(size=(spec.regimes, spec.inputs))
        self.slopes = self.rng.normal(size=(spec.regimes, spec.inputs))
        self.offsets = self.rng.normal(size=spec.regimes)

    def regime_of(self, x):
        return np.argmin(((x[:, None] - self.anchors) ** 2).sum(axis=-1), axis=1)

    def draw(self):
        x = self.rng.normal(size=(self.spec.batch, self.spec.inputs))
        regime = self.regime_of(x)
        y = (x * self.slopes[regime]).sum(axis=1) + self.offsets[regime]
        y += self.spec.noise * self.rng.normal(size=len(y))
        return x.astype(np.float32), y.astype(np.float32), regime
