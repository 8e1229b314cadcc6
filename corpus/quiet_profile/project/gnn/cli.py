"""Classify the nodes of a graph with planted communities."""

import json
import os

import numpy as np
from absl import app, flags

from gnn import baselines, graphs, hooks, learner

FLAGS = flags.FLAGS
flags.DEFINE_string("config", "configs/base.json", "A JSON file, which may include another.")
flags.DEFINE_integer("epochs", None, "Overrides training.epochs.")
flags.DEFINE_float("rate", None, "Overrides training.rate.")
flags.DEFINE_enum("trace_detail", None, list(hooks.TRACE_DETAIL), "Overrides profiler.detail.")
flags.DEFINE_bool("baselines", True, "Score the simple baselines first.")
flags.DEFINE_string("logdir", "logs", "Where traces and predictions go.")


def merge(base, update):
    merged = dict(base)
    for key, value in update.items():
        merged[key] = merge(base.get(key, {}), value) if isinstance(value, dict) else value
    return merged


def read_config(path):
    with open(path) as f:
        config = json.load(f)
    if "include" in config:
        parent = read_config(os.path.join(os.path.dirname(path), config.pop("include")))
        return merge(parent, config)
    return config


def apply_flags(config):
    overrides = {
        "training": {"epochs": FLAGS.epochs, "rate": FLAGS.rate},
        "profiler": {"detail": FLAGS.trace_detail},
    }
    return merge(config, {name: {k: v for k, v in own.items() if v is not None} for name, own in overrides.items()})


def main(_):
    config = apply_flags(read_config(FLAGS.config))
    rng = np.random.default_rng(config["seed"])
    graph = graphs.planted_partition(rng, **config["graph"])
    print(graphs.describe(graph))
    if FLAGS.baselines:
        baselines.report(graph)

    observers = [hooks.Reporter(config["training"]["report_every"]), hooks.BestEpoch()]
    if config["profiler"]["enabled"]:
        observers.append(hooks.Profiler(FLAGS.logdir, config["profiler"]))
    predictions = learner.fit(graph, config["network"], config["training"], observers, rng)

    os.makedirs(FLAGS.logdir, exist_ok=True)
    np.savetxt(os.path.join(FLAGS.logdir, "predictions.txt"), predictions, fmt="%d")


if __name__ == "__main__":
    app.run(main)
