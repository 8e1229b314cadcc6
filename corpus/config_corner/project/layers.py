"""One transformer block between an embedding and a projection."""

import jax
import jax.numpy as jnp
import numpy as np

VOCABULARY = 32
WINDOW = 4
ACTIVATIONS = {"gelu": jax.nn.gelu, "relu": jax.nn.relu, "silu": jax.nn.silu, "tanh": jnp.tanh}


def init(args):
    rng = np.random.default_rng(0)
    head_size = args.width // args.heads
    kv_width = head_size if args.attention == "shared_kv" else args.width
    shapes = {
        "embed": (VOCABULARY, args.width),
        "query": (args.width, args.width),
        "key": (args.width, kv_width),
        "value": (args.width, kv_width),
        "up": (args.width, 2 * args.width),
        "down": (2 * args.width, args.width),
    }
    if args.positions == "learned":
        shapes["position"] = (args.length, args.width)
    if not args.tie_embeddings:
        shapes["unembed"] = (args.width, VOCABULARY)
    return {name: rng.normal(0, 0.1, shape).astype(np.float32) for name, shape in shapes.items()}


def normalize(args, x):
    if args.norm == "none":
        return x
    if args.norm == "layer":
        x = x - x.mean(-1, keepdims=True)
    return x * jax.lax.rsqrt(jnp.mean(x * x, -1, keepdims=True) + 1e-6)


def angles(length, size):
    return np.arange(length)[:, None] / 10_000 ** (np.arange(0, size, 2) / size)


def rotate(args, x):
    batch, length, _, size = x.shape
    pairs = x.reshape(batch, length, args.heads, size // 2, 2)
    turn = angles(length, size)[:, None]
    cos, sin = np.cos(turn).astype(x.dtype), np.sin(turn).astype(x.dtype)
    even, odd = pairs[..., 0], pairs[..., 1]
    return jnp.concatenate([even * cos - odd * sin, even * sin + odd * cos], -1)


def attend(args, params, x):
    batch, length, width = x.shape
    size = width // args.heads
    query, key, value = ((x @ params[name]).reshape(batch, length, -1, size) for name in ("query", "key", "value"))
    if args.positions == "rotary":
        query, key = rotate(args, query), rotate(args, key)
    key, value = (jnp.broadcast_to(part, query.shape) for part in (key, value))
    scores = jnp.einsum("bqhd,bkhd->bhqk", query, key) / size**0.5
    behind = np.arange(length)[:, None] - np.arange(length)
    if args.positions == "alibi":
        slopes = 0.5 ** np.arange(1, args.heads + 1)
        scores = scores - (slopes[:, None, None] * np.abs(behind)).astype(scores.dtype)
    if args.attention != "full":
        reach = WINDOW if args.attention == "window" else length
        scores = jnp.where((behind >= 0) & (behind < reach), scores, -1e4)
    return jnp.einsum("bhqk,bkhd->bqhd", jax.nn.softmax(scores), value).reshape(x.shape)


def logits(args, params, tokens):
    params = jax.tree.map(lambda weight: weight.astype(args.dtype), params)
    x = jax.nn.one_hot(tokens, VOCABULARY, dtype=args.dtype) @ params["embed"]
    if args.positions == "learned":
        x = x + params["position"]
    elif args.positions == "sinusoid":
        turn = angles(args.length, args.width)
        x = x + np.concatenate([np.sin(turn), np.cos(turn)], -1).astype(x.dtype)

    def block(params, x):
        x = x + attend(args, params, normalize(args, x))
        return x + ACTIVATIONS[args.activation](normalize(args, x) @ params["up"]) @ params["down"]

    x = (jax.checkpoint(block) if args.remat else block)(params, x)
    unembed = params["embed"].T if args.tie_embeddings else params["unembed"]
    return (x @ unembed).astype(jnp.float32)
