"""A small decoder."""

import jax
from flax import nnx

from .registry import build, register

INIT = nnx.initializers.uniform(0.1)


def linear(inputs, outputs, rngs):
    return nnx.Linear(inputs, outputs, use_bias=False, kernel_init=INIT, rngs=rngs)


@register("feed_forward", "gated")
class GatedFeedForward(nnx.Module):
    def __init__(self, expansion, width, rngs):
        self.gate = linear(width, expansion * width, rngs)
        self.up = linear(width, expansion * width, rngs)
        self.down = linear(expansion * width, width, rngs)

    def __call__(self, x):
        return self.down(nnx.silu(self.gate(x)) * self.up(x))


class Attention(nnx.Module):
    def __init__(self, width, heads, positions, rngs):
        self.heads = heads
        self.positions = positions
        self.query = linear(width, width, rngs)
        self.key = linear(width, width, rngs)
        self.value = linear(width, width, rngs)
        self.out = linear(width, width, rngs)

    def __call__(self, x):
        q, k, v = (f(x).reshape(*x.shape[:2], self.heads, -1) for f in (self.query, self.key, self.value))
        q, k = self.positions.on_heads(q), self.positions.on_heads(k)
        return self.out(jax.nn.dot_product_attention(q, k, v, is_causal=True).reshape(x.shape))


class Layer(nnx.Module):
    def __init__(self, width, heads, positions, feed_forward, rngs):
        self.attention = Attention(width, heads, positions, rngs)
        self.feed_forward = build("feed_forward", feed_forward, width=width, rngs=rngs)
        self.norm = nnx.RMSNorm(width, use_scale=False, rngs=rngs)

    def __call__(self, x):
        x = x + self.attention(self.norm(x))
        return x + self.feed_forward(self.norm(x))


@register("model", "decoder")
class Decoder(nnx.Module):
    def __init__(self, width, layers, heads, positions, feed_forward, vocabulary, rngs):
        self.positions = build("positions", positions)
        self.embed = nnx.Embed(vocabulary, width, embedding_init=INIT, rngs=rngs)
        self.layers = nnx.List([Layer(width, heads, self.positions, feed_forward, rngs) for _ in range(layers)])

    def __call__(self, tokens):
        x = self.positions.on_input(self.embed(tokens))
        for layer in self.layers:
            x = layer(x)
        return self.embed.attend(x)
