"""The training loop."""

import functools
from typing import Any

import flax
import jax
import numpy as np
import optax
from absl import logging

from retrieval import input_pipeline, losses, models, optimizers, writers


@flax.struct.dataclass
class TrainState:
    step: int
    params: Any
    opt_state: optax.OptState


def train_step(state, batch, *, model, tx, config):
    def scaled_loss(params):
        scores = model.apply({"params": params}, batch)
        loss = losses.sampled_softmax(scores, batch, config.model.temperature, config.logq_correction)
        return loss * config.loss_scale, loss

    grads, loss = jax.grad(scaled_loss, has_aux=True)(state.params)
    grads = optimizers.unscale(grads, config.loss_scale)
    updates, opt_state = tx.update(grads, state.opt_state, state.params)
    params = optax.apply_updates(state.params, updates)
    metrics = {"loss": loss, "grad_norm": optax.tree.norm(grads)}
    return state.replace(step=state.step + 1, params=params, opt_state=opt_state), metrics


def score_catalogue(params, batch, item_topics, *, model):
    variables = {"params": params}
    queries = model.apply(variables, batch["user"], batch["history"], batch["mask"], method="encode_query")
    items = model.apply(variables, np.arange(len(item_topics)), item_topics, method="encode_item")
    return queries @ items.T


class Experiment:
    def __init__(self, config, workdir):
        self.config = config
        self.clicks = input_pipeline.ClickLog(config.data, config.seed)
        self.writer = writers.MultiWriter(writers.LoggingWriter(), writers.JsonLinesWriter(workdir))
        self.model = models.TwoTower(
            users=config.data.users,
            items=config.data.catalogue,
            topics=config.data.topics,
            embedding=config.model.embedding,
            hidden=config.model.hidden,
            param_dtype=config.model.param_dtype,
        )
        self.tx = optimizers.create_optimizer(config.optimizer, config.num_steps)
        self._step = jax.jit(functools.partial(train_step, model=self.model, tx=self.tx, config=config))
        self._score = jax.jit(functools.partial(score_catalogue, model=self.model))

    def _initial_state(self, key, batch):
        params = self.model.init(key, batch)["params"]
        return TrainState(step=0, params=params, opt_state=self.tx.init(params))

    def evaluate(self, state, cutoffs):
        batch = next(self.clicks)
        scores = self._score(state.params, batch, self.clicks.item_topics)
        return losses.recall_at(scores, batch["item"], cutoffs)

    def run(self, cutoffs):
        state = jax.jit(self._initial_state)(jax.random.key(self.config.seed), next(self.clicks))
        logging.info("Parameters: %d", sum(x.size for x in jax.tree.leaves(state.params)))
        for step in range(1, self.config.num_steps + 1):
            state, metrics = self._step(state, next(self.clicks))
            if step % self.config.eval_every == 0:
                self.writer.write_scalars(step, {**metrics, **self.evaluate(state, cutoffs)})
        return self.evaluate(state, cutoffs)
