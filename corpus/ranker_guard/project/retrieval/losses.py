"""In-batch softmax, and recall over the whole catalogue."""

import jax.numpy as jnp
import numpy as np
import optax


def sampled_softmax(scores, batch, temperature, logq_correction):
    logits = scores / temperature
    if logq_correction:
        logits -= jnp.log(batch["frequency"])[None, :]
    positions = jnp.arange(len(logits))
    duplicates = (batch["item"][:, None] == batch["item"][None, :]) & (positions[:, None] != positions[None, :])
    logits = jnp.where(duplicates, -1e9, logits)
    return optax.softmax_cross_entropy_with_integer_labels(logits, positions).mean()


def recall_at(scores, targets, cutoffs):
    scores = np.asarray(scores)
    ranks = (scores > scores[np.arange(len(targets)), targets][:, None]).sum(axis=1)
    return {f"recall@{k}": float(np.mean(ranks < k)) for k in cutoffs}
