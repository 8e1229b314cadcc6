"""Things to do between steps."""

import numpy as np
from flax import nnx

from .registry import register


@nnx.jit
def predict(model, tokens):
    return model(tokens).argmax(axis=-1)


@register("callback", "print_loss")
def print_loss(every):
    def callback(engine):
        if engine.step % every == 0:
            print(f"[{engine.name}] step {engine.step} loss {engine.losses[-1]:.4f}")

    return callback


@register("callback", "exact_match")
def exact_match(every):
    def callback(engine):
        if engine.step % every == 0:
            tokens, targets, scored = engine.task.sample()
            correct = np.asarray(predict(engine.model, tokens)) == targets
            print(f"[{engine.name}] exact match {correct[:, scored].all(axis=1).mean():.2f}")

    return callback


@register("callback", "stop_on_plateau")
def stop_on_plateau(window):
    def callback(engine):
        if len(engine.losses) > window and min(engine.losses[-window:]) > min(engine.losses):
            engine.stopped = True

    return callback
