"""How well the frozen features separate the classes."""

import numpy as np
import torch


@torch.no_grad()
def embed(encoder, pictures, device):
    encoder.eval()
    return encoder(torch.from_numpy(pictures).to(device)).cpu().numpy()


def knn_accuracy(encoder, pictures, labels, device, neighbours=5):
    features = embed(encoder, pictures, device)
    similarity = features @ features.T
    np.fill_diagonal(similarity, -np.inf)
    nearest = np.argsort(-similarity, axis=1)[:, :neighbours]
    votes = np.array([np.bincount(labels[row]).argmax() for row in nearest])
    return float(np.mean(votes == labels))


def effective_rank(features):
    """Near 1 when the features have collapsed."""
    spectrum = np.linalg.svd(features - features.mean(axis=0), compute_uv=False)
    shares = spectrum / spectrum.sum()
    return float(np.exp(-(shares * np.log(shares + 1e-12)).sum()))


def uniformity(features):
    squared_distances = 2 - 2 * features @ features.T
    return float(np.log(np.exp(-2 * squared_distances).mean()))
