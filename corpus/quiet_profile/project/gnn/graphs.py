"""Random graphs, as lists of edges."""

import collections

import numpy as np

Graph = collections.namedtuple("Graph", "features senders receivers labels labelled")


def planted_partition(rng, nodes, communities, inside, between, features, labelled):
    labels = np.arange(nodes) % communities
    chance = np.where(labels[:, None] == labels[None, :], inside, between)
    upper = np.triu(rng.random((nodes, nodes)) < chance, k=1)
    senders, receivers = np.nonzero(upper | upper.T | np.eye(nodes, dtype=bool))
    centres = rng.normal(size=(communities, features))
    observed = 0.5 * centres[labels] + rng.normal(size=(nodes, features))
    return Graph(observed.astype(np.float32), senders, receivers, labels, rng.random(nodes) < labelled)


def degrees(graph):
    return np.bincount(graph.receivers, minlength=len(graph.labels))


def homophily(graph):
    return np.mean(graph.labels[graph.senders] == graph.labels[graph.receivers])


def edge_weights(graph, aggregate):
    degree = degrees(graph).astype(np.float32)
    if aggregate == "sum":
        return np.ones(len(graph.senders), np.float32)
    if aggregate == "mean":
        return 1 / degree[graph.receivers]
    if aggregate == "symmetric":
        return 1 / np.sqrt(degree[graph.senders] * degree[graph.receivers])
    raise ValueError(f"unknown aggregation {aggregate!r}")


def drop_edges(graph, weights, rate, rng):
    kept = (rng.random(len(weights)) >= rate) | (graph.senders == graph.receivers)
    return (weights * kept / (1 - rate)).astype(np.float32)


def describe(graph):
    return (
        f"{len(graph.labels)} nodes, {len(graph.senders)} edges, mean degree {degrees(graph).mean():.1f}, "
        f"homophily {homophily(graph):.2f}"
    )
