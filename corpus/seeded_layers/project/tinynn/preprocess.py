"""Steps that are fitted on the windows and then applied to them, in the order that the config lists."""

import numpy as np


class Detrend:
    def fit(self, windows):
        t = np.linspace(-1, 1, windows.shape[1])
        self.ramp = t / np.sqrt(t @ t)

    def apply(self, windows):
        return windows - np.outer(windows @ self.ramp, self.ramp)


class RobustScale:
    def fit(self, windows):
        low, self.median, high = np.percentile(windows, [10, 50, 90])
        self.spread = high - low

    def apply(self, windows):
        return (windows - self.median) / self.spread


class Smooth:
    def fit(self, windows):
        kernel = np.hanning(5)
        self.kernel = kernel / kernel.sum()

    def apply(self, windows):
        return np.stack([np.convolve(window, self.kernel, mode="same") for window in windows])


STEPS = {"detrend": Detrend, "scale": RobustScale, "smooth": Smooth}


def prepare(windows, names):
    for name in names:
        step = STEPS[name]()
        step.fit(windows)
        windows = step.apply(windows)
    return windows.astype(np.float32)
