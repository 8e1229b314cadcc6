"""Where the negative keys come from."""

import torch
from torch import nn
from torch.nn import functional as F


class KeyQueue(nn.Module):
    """The keys of the last few batches."""

    def __init__(self, length, features, rolling):
        super().__init__()
        self.rolling = rolling
        self.pointer = 0
        self.register_buffer("keys", F.normalize(torch.randn(length, features), dim=1))

    @torch.no_grad()
    def push(self, keys):
        count = keys.shape[0]
        if self.rolling:
            self.keys = torch.cat([self.keys[count:], keys])
        else:
            self.keys[self.pointer : self.pointer + count] = keys
            self.pointer = (self.pointer + count) % self.keys.shape[0]

    def forward(self, queries, keys):
        scores = queries @ self.keys.clone().T
        self.push(keys)
        return scores


class InBatch(nn.Module):
    """The other keys of this batch."""

    def forward(self, queries, keys):
        scores = queries @ keys.T
        return scores - 1e4 * torch.eye(len(scores), device=scores.device)


def make_negatives(kind, length, features):
    if kind == "batch":
        return InBatch()
    return KeyQueue(length, features, rolling=kind == "rolling")
