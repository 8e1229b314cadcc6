"""A query encoder, and a key encoder that trails it."""

import copy

import torch
from torch import nn
from torch.nn import functional as F

from .negatives import make_negatives


class Encoder(nn.Module):
    def __init__(self, pixels, hidden, depth, features):
        super().__init__()
        layers = [nn.Flatten()]
        for index in range(depth):
            layers += [nn.Linear(hidden if index else pixels, hidden), nn.ReLU()]
        self.backbone = nn.Sequential(*layers)
        self.projector = nn.Linear(hidden, features)

    def forward(self, pictures):
        return F.normalize(self.projector(self.backbone(pictures)), dim=1)


class MomentumContrast(nn.Module):
    def __init__(self, pixels, encoder, negatives, queue_length, temperature, momentum):
        super().__init__()
        self.temperature = temperature
        self.momentum = momentum
        self.query_encoder = Encoder(pixels, **encoder)
        self.key_encoder = copy.deepcopy(self.query_encoder).requires_grad_(False)
        self.negatives = make_negatives(negatives, queue_length, encoder["features"])

    @torch.no_grad()
    def follow(self):
        for ours, theirs in zip(self.key_encoder.parameters(), self.query_encoder.parameters(), strict=True):
            ours.mul_(self.momentum).add_(theirs * (1 - self.momentum))

    def forward(self, first, second):
        queries = self.query_encoder(first)
        with torch.no_grad():
            self.follow()
            keys = self.key_encoder(second)
        positive = (queries * keys).sum(dim=1, keepdim=True)
        logits = torch.cat([positive, self.negatives(queries, keys)], dim=1) / self.temperature
        loss = -F.log_softmax(logits, dim=1)[:, 0].mean()
        return loss, (logits.argmax(dim=1) == 0).float().mean()
