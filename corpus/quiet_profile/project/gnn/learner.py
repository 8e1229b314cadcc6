"""Full-batch RMSprop."""

import contextlib

import jax
import jax.numpy as jnp
import numpy as np

from gnn import graphs, network


def rmsprop(layers, grads, squares, rate):
    squares = jax.tree.map(lambda s, g: 0.9 * s + 0.1 * g * g, squares, grads)
    layers = jax.tree.map(lambda p, g, s: p - rate * g / (jnp.sqrt(s) + 1e-7), layers, grads, squares)
    return layers, squares


def fit(graph, architecture, training, observers, rng):
    sizes = [graph.features.shape[1], *architecture["hidden"], int(graph.labels.max()) + 1]
    layers = network.init_layers(rng, sizes)
    squares = jax.tree.map(np.zeros_like, layers)
    weights = graphs.edge_weights(graph, architecture["aggregate"])

    def objective(layers, graph, weights):
        logits = network.forward(layers, graph, weights, architecture["residual"])
        loss = network.masked_cross_entropy(logits, graph.labels, graph.labelled)
        return loss + training["decay"] * network.weight_penalty(layers), logits.argmax(axis=1)

    @jax.jit
    def update(layers, squares, graph, weights):
        (loss, predictions), grads = jax.value_and_grad(objective, has_aux=True)(layers, graph, weights)
        return *rmsprop(layers, grads, squares, training["rate"]), loss, predictions

    for epoch in range(1, training["epochs"] + 1):
        with contextlib.ExitStack() as stack:
            for observer in observers:
                stack.enter_context(observer.around(epoch))
            dropped = graphs.drop_edges(graph, weights, architecture["edge_dropout"], rng)
            layers, squares, loss, predictions = update(layers, squares, graph, dropped)
            correct = np.asarray(predictions) == graph.labels
        for observer in observers:
            observer.after(epoch, {"loss": float(loss), "accuracy": correct[~graph.labelled].mean()})
    for observer in observers:
        observer.close()
    return np.asarray(predictions)
