"""What can be had without a network."""

import numpy as np

from gnn import graphs


def accuracy(graph, predictions):
    return float(np.mean((predictions == graph.labels)[~graph.labelled]))


def nearest_mean(graph):
    """Uses the features and ignores the edges."""
    classes = np.unique(graph.labels[graph.labelled])
    means = np.stack([graph.features[graph.labelled & (graph.labels == c)].mean(axis=0) for c in classes])
    return classes[((graph.features[:, None] - means) ** 2).sum(axis=-1).argmin(axis=1)]


def label_propagation(graph, rounds=10):
    """Uses the edges and ignores the features."""
    known = np.eye(graph.labels.max() + 1)[graph.labels] * graph.labelled[:, None]
    weights = graphs.edge_weights(graph, "mean")
    beliefs = known
    for _ in range(rounds):
        spread = np.zeros_like(beliefs)
        np.add.at(spread, graph.receivers, beliefs[graph.senders] * weights[:, None])
        beliefs = np.where(graph.labelled[:, None], known, spread)
    return beliefs.argmax(axis=1)


def report(graph):
    for baseline in (nearest_mean, label_propagation):
        print(f"{baseline.__name__}: accuracy {accuracy(graph, baseline(graph)):.3f}")
