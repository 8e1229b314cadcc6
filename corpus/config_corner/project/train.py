"""Train a small character model on repeating patterns."""

import argparse

import jax
import jax.numpy as jnp
import layers
import numpy as np
import updates


def parse_args():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--steps", type=int, default=2)
    parser.add_argument("--batch-size", type=int, default=4)
    parser.add_argument("--length", type=int, default=8)
    parser.add_argument("--width", type=int, default=16)
    parser.add_argument("--heads", type=int, default=4)
    parser.add_argument("--lr", type=float, default=0.01)
    parser.add_argument("--attention", choices=["full", "causal", "window", "shared_kv"], default="causal")
    parser.add_argument("--positions", choices=["none", "learned", "sinusoid", "rotary", "alibi"], default="learned")
    parser.add_argument("--activation", choices=sorted(layers.ACTIVATIONS), default="gelu")
    parser.add_argument("--norm", choices=["none", "layer", "rms"], default="layer")
    parser.add_argument("--optimizer", choices=sorted(updates.RULES), default="momentum")
    parser.add_argument("--schedule", choices=["constant", "linear", "cosine"], default="constant")
    parser.add_argument("--dtype", choices=["float32", "bfloat16"], default="float32")
    parser.add_argument("--tie-embeddings", action="store_true")
    parser.add_argument("--remat", action="store_true")
    parser.add_argument("--clip", action="store_true")
    args = parser.parse_args()
    if args.width % args.heads:
        parser.error("--heads must divide --width")
    if args.optimizer == "sign" and args.clip:
        parser.error("--clip has no effect with --optimizer sign")
    return args


def batches(args):
    rng = np.random.default_rng(0)
    while True:
        start = rng.integers(layers.VOCABULARY, size=(args.batch_size, 1))
        stride = rng.integers(1, 4, size=(args.batch_size, 1))
        rows = (start + stride * np.arange(args.length + 1)) % layers.VOCABULARY
        yield rows[:, :-1], rows[:, 1:]


def main():
    args = parse_args()
    params = layers.init(args)
    velocity = jax.tree.map(np.zeros_like, params)

    def loss_of(params, inputs, targets):
        log_probs = jax.nn.log_softmax(layers.logits(args, params, inputs))
        return -jnp.mean(jnp.sum(log_probs * jax.nn.one_hot(targets, layers.VOCABULARY), axis=-1))

    @jax.jit
    def train_step(params, velocity, inputs, targets, rate):
        loss, grads = jax.value_and_grad(loss_of)(params, inputs, targets)
        params, velocity = updates.apply(args, params, velocity, grads, rate)
        return params, velocity, loss

    for step, (inputs, targets) in zip(range(args.steps), batches(args), strict=False):
        params, velocity, loss = train_step(params, velocity, inputs, targets, updates.rate_at(args, step))
        print(f"step {step} loss {float(loss):.4f}")


if __name__ == "__main__":
    main()
