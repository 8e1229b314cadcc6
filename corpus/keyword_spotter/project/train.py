"""Train a small recurrent keyword spotter on synthetic audio."""

import argparse
import json
from pathlib import Path

import jax
import numpy as np
from spotter import audio, config, trainer
from spotter.metrics import Meter, confusion_matrix
from spotter.model import KeywordSpotter


def parse_args():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--config", required=True, help="a YAML file of settings")
    parser.add_argument("--steps", type=int)
    parser.add_argument("--batch-size", type=int)
    parser.add_argument("--lr", type=float)
    parser.add_argument("--precision", choices=sorted(trainer.PRECISIONS))
    parser.add_argument("--augment", action="store_true", help="mask random frames")
    return parser.parse_args()


def evaluate(state, features, labels, classes):
    predictions = np.asarray(trainer.predict(state, features))
    matrix = confusion_matrix(labels, predictions, classes)
    return {"accuracy": float(np.trace(matrix) / matrix.sum()), "confusion": matrix.tolist()}


def main():
    args = parse_args()
    cfg = config.load(args.config)
    cfg.train.steps = args.steps or cfg.train.steps
    cfg.train.learning_rate = args.lr or cfg.train.learning_rate
    cfg.train.precision = args.precision or cfg.train.precision
    cfg.data.batch_size = args.batch_size or cfg.data.batch_size

    rng = np.random.default_rng(cfg.seed)
    clips, labels = audio.synthesize(cfg.data, rng)
    features = audio.log_spectrogram(clips, cfg.features)
    held_out = len(features) // 6
    batches = audio.batches(features[held_out:], labels[held_out:], cfg.data.batch_size, rng)

    classes = len(cfg.data.keywords)
    model = KeywordSpotter(classes, cfg.model.width, cfg.model.depth, cfg.model.expansion, cfg.model.dropout)
    init_key, dropout_key = jax.random.split(jax.random.key(cfg.seed))
    state = trainer.create_state(model, init_key, features[:1], cfg.train)
    print(f"{trainer.count_parameters(state.params):,} parameters, {cfg.train.precision}")

    train_step = trainer.make_train_step(cfg.train, classes)
    meter = Meter()
    for step in range(1, cfg.train.steps + 1):
        inputs, targets = next(batches)
        if args.augment:
            inputs = audio.mask_frames(inputs, cfg.features, rng)
        state, metrics = train_step(state, inputs, targets, dropout_key)
        meter.add(metrics)
        if step % cfg.train.log_every == 0:
            print(f"step {step}: {meter.flush()}")

    results = evaluate(state, features[:held_out], labels[:held_out], classes)
    workdir = Path(cfg.workdir)
    workdir.mkdir(parents=True, exist_ok=True)
    (workdir / "results.json").write_text(json.dumps(results))
    print(f"held-out accuracy {results['accuracy']:.2f}")


if __name__ == "__main__":
    main()
