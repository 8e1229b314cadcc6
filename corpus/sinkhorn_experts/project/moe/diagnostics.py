"""Whether the experts have specialised."""

import numpy as np


def load(weights):
    return np.asarray(weights).mean(axis=0)


def entropy(shares):
    shares = shares[shares > 0]
    return float(-(shares * np.log(shares)).sum())


def purity(weights, regimes):
    """The share of examples that belong to the commonest regime of their expert."""
    chosen = np.asarray(weights).argmax(axis=1)
    agreeing = sum(np.bincount(regimes[chosen == expert]).max() for expert in np.unique(chosen))
    return float(agreeing / len(regimes))


def summarise(losses, weights, regimes):
    return {
        "first_loss": round(losses[0], 4),
        "last_loss": round(losses[-1], 4),
        "load_entropy": round(entropy(load(weights)), 4),
        "purity": round(purity(weights, regimes), 4),
    }
