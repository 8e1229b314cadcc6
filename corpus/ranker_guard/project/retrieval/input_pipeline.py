"""Simulated click logs: users like topics, and popular items get more clicks."""

import numpy as np


class ClickLog:
    def __init__(self, config, seed):
        self._config = config
        self._rng = np.random.default_rng(seed)
        tastes = self._rng.dirichlet(np.full(config.topics, 0.3), size=config.users)
        self.item_topics = self._rng.integers(config.topics, size=config.catalogue)
        popularity = 1 / np.arange(1, config.catalogue + 1) ** 0.7
        affinity = tastes[:, self.item_topics] * popularity + 1e-9
        self._click_probabilities = affinity / affinity.sum(axis=1, keepdims=True)
        self.item_frequency = self._click_probabilities.mean(axis=0).astype(np.float32)

    def _session(self, user):
        clicks = self._rng.choice(self._config.catalogue, self._config.history + 1, p=self._click_probabilities[user])
        length = self._rng.integers(1, self._config.history + 1)
        return clicks[:-1], np.arange(self._config.history) < length, clicks[-1]

    def __iter__(self):
        return self

    def __next__(self):
        users = self._rng.integers(self._config.users, size=self._config.batch_size)
        history, mask, item = (np.stack(part) for part in zip(*map(self._session, users), strict=True))
        return {
            "user": users,
            "history": history,
            "mask": mask,
            "item": item,
            "topic": self.item_topics[item],
            "frequency": self.item_frequency[item],
        }
