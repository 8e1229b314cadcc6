"""Builds an experiment from its JSON, and runs it."""

import optax
from flax import nnx

from .registry import build, register

register("optimizer", "sgd")(lambda rate: optax.sgd(rate))
register("optimizer", "adam")(lambda rate: optax.adam(rate))


@nnx.jit
def train_step(model, optimizer, tokens, targets, scored):
    def loss_fn(model):
        losses = optax.softmax_cross_entropy_with_integer_labels(model(tokens), targets)
        return losses.mean(where=scored)

    loss, grads = nnx.value_and_grad(loss_fn)(model)
    optimizer.update(model, grads)
    return loss


class Engine:
    def __init__(self, experiment):
        self.name = experiment["name"]
        self.steps = experiment["steps"]
        self.task = build("task", experiment["task"], seed=experiment["seed"])
        rngs = nnx.Rngs(experiment["seed"])
        self.model = build("model", experiment["model"], vocabulary=self.task.vocabulary, rngs=rngs)
        self.optimizer = nnx.Optimizer(self.model, build("optimizer", experiment["optimizer"]), wrt=nnx.Param)
        self.callbacks = [build("callback", spec) for spec in experiment.get("callbacks", [])]
        self.step = 0
        self.losses = []
        self.stopped = False

    def run(self):
        while self.step < self.steps and not self.stopped:
            self.losses.append(float(train_step(self.model, self.optimizer, *self.task.sample())))
            self.step += 1
            for callback in self.callbacks:
                callback(self)
