"""Running averages for the log."""

from collections import defaultdict

import numpy as np


class Meter:
    def __init__(self):
        self.values = defaultdict(list)

    def add(self, metrics):
        for name, value in metrics.items():
            self.values[name].append(float(value))

    def flush(self):
        line = ", ".join(f"{name} {np.mean(values):.3f}" for name, values in self.values.items())
        self.values.clear()
        return line


def confusion_matrix(labels, predictions, classes):
    matrix = np.zeros((classes, classes), dtype=int)
    np.add.at(matrix, (labels, predictions), 1)
    return matrix
