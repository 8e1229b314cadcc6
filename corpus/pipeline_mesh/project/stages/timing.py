"""Tokens a second, over the last few steps."""

import time
from collections import deque


class Throughput:
    def __init__(self, tokens_per_step, window=10):
        self.tokens_per_step = tokens_per_step
        self.ticks = deque([time.perf_counter()], maxlen=window)

    def tick(self):
        self.ticks.append(time.perf_counter())

    def rate(self):
        return self.tokens_per_step * (len(self.ticks) - 1) / (self.ticks[-1] - self.ticks[0])
