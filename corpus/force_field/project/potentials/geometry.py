"""Distances, and which of them count."""

import jax.numpy as jnp


def displacements(positions, box=None):
    vectors = positions[:, None, :] - positions[None, :, :]
    if box is not None:
        vectors -= box * jnp.round(vectors / box)
    return vectors


def pair_distances(positions, box=None):
    return jnp.linalg.norm(displacements(positions, box), axis=-1)


def neighbour_mask(distances, cutoff):
    return (distances < cutoff) & ~jnp.eye(len(distances), dtype=bool)


def cosine_envelope(distances, cutoff):
    return 0.5 * (jnp.cos(jnp.pi * distances / cutoff) + 1)


def centre(positions):
    return positions - positions.mean(axis=0)
