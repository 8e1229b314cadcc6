"""The two towers."""

from collections.abc import Sequence

import flax.linen as nn
import jax.numpy as jnp


def l2_normalize(x):
    x = x.astype(jnp.float32)
    return x / jnp.sqrt(jnp.sum(x * x, axis=-1, keepdims=True) + 1e-8)


class Tower(nn.Module):
    sizes: Sequence[int]
    param_dtype: str

    @nn.compact
    def __call__(self, x):
        for size in self.sizes[:-1]:
            x = nn.relu(nn.Dense(size, param_dtype=self.param_dtype)(x))
        return l2_normalize(nn.Dense(self.sizes[-1], param_dtype=self.param_dtype)(x))


class TwoTower(nn.Module):
    users: int
    items: int
    topics: int
    embedding: int
    hidden: Sequence[int]
    param_dtype: str

    def setup(self):
        self.user_table = nn.Embed(self.users, self.embedding, param_dtype=self.param_dtype)
        self.item_table = nn.Embed(self.items, self.embedding, param_dtype=self.param_dtype)
        self.topic_table = nn.Embed(self.topics, self.embedding, param_dtype=self.param_dtype)
        self.query_tower = Tower(self.hidden, self.param_dtype)
        self.item_tower = Tower(self.hidden, self.param_dtype)

    def encode_query(self, user, history, mask):
        clicked = self.item_table(history) * mask[..., None]
        pooled = clicked.sum(axis=1) / mask.sum(axis=1, keepdims=True)
        return self.query_tower(jnp.concatenate([self.user_table(user), pooled], axis=-1))

    def encode_item(self, item, topic):
        return self.item_tower(self.item_table(item) + self.topic_table(topic))

    def __call__(self, batch):
        queries = self.encode_query(batch["user"], batch["history"], batch["mask"])
        return queries @ self.encode_item(batch["item"], batch["topic"]).T
