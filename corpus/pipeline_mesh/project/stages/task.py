"""Reverse a sequence, and shift each of its symbols."""

import numpy as np


class CipherTask:
    def __init__(self, vocabulary, length, batch_size, shift, rng):
        self.vocabulary = vocabulary
        self.length = length
        self.batch_size = batch_size
        self.shift = shift
        self.rng = rng
        weights = 1 / np.arange(1, vocabulary + 1)
        self.frequencies = weights / weights.sum()

    def encipher(self, tokens):
        return (tokens[:, ::-1] + self.shift) % self.vocabulary

    def batch(self):
        tokens = self.rng.choice(self.vocabulary, (self.batch_size, self.length), p=self.frequencies)
        return tokens.astype(np.int32), self.encipher(tokens).astype(np.int32)
