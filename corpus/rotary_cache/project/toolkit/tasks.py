"""Algorithmic tasks, as a prompt, a separator and an answer."""

import numpy as np

from .registry import register


class Task:
    def __init__(self, digits, base, batch_size, seed):
        self.digits = digits
        self.base = base
        self.batch_size = batch_size
        self.vocabulary = base + 1
        self.rng = np.random.default_rng(seed)

    def sample(self):
        prompt = self.rng.integers(self.base, size=(self.batch_size, self.digits))
        separator = np.full((self.batch_size, 1), self.base)
        tokens = np.concatenate([prompt, separator, self.solve(prompt)], axis=1)
        scored = np.arange(tokens.shape[1] - 1) >= self.digits
        return tokens[:, :-1], tokens[:, 1:], scored


@register("task", "sort")
class Sort(Task):
    def solve(self, prompt):
        return np.sort(prompt, axis=1)


@register("task", "running_sum")
class RunningSum(Task):
    def solve(self, prompt):
        return np.cumsum(prompt, axis=1) % self.base


@register("task", "reverse")
class Reverse(Task):
    def solve(self, prompt):
        return prompt[:, ::-1]


@register("task", "rank")
class Rank(Task):
    def solve(self, prompt):
        return np.argsort(np.argsort(prompt, axis=1), axis=1) % self.base
