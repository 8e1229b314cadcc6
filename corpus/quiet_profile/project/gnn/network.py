"""Graph convolutions."""

import itertools

import jax
import jax.numpy as jnp
import numpy as np


def glorot(rng, inputs, outputs):
    limit = np.sqrt(6 / (inputs + outputs))
    return rng.uniform(-limit, limit, (inputs, outputs)).astype(np.float32)


def init_layers(rng, sizes):
    return [{"w": glorot(rng, a, b), "b": np.zeros(b, np.float32)} for a, b in itertools.pairwise(sizes)]


def propagate(x, graph, weights):
    messages = x[graph.senders] * weights[:, None]
    return jax.ops.segment_sum(messages, graph.receivers, num_segments=len(x))


def forward(layers, graph, weights, residual):
    x = graph.features
    for layer in layers[:-1]:
        update = jax.nn.relu(propagate(x @ layer["w"], graph, weights) + layer["b"])
        x = x + update if residual and x.shape == update.shape else update
    return x @ layers[-1]["w"] + layers[-1]["b"]


def masked_cross_entropy(logits, labels, mask):
    picked = jnp.take_along_axis(jax.nn.log_softmax(logits), labels[:, None], axis=1)[:, 0]
    return -jnp.sum(picked * mask) / jnp.sum(mask)


def weight_penalty(layers):
    return sum(jnp.sum(layer["w"] ** 2) for layer in layers)
