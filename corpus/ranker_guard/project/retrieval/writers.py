"""Destinations for scalars."""

import json
import os

from absl import logging


class LoggingWriter:
    def write_scalars(self, step, scalars):
        logging.info("[%d] %s", step, ", ".join(f"{k}={v:.4g}" for k, v in sorted(scalars.items())))


class JsonLinesWriter:
    def __init__(self, workdir):
        os.makedirs(workdir, exist_ok=True)
        self._path = os.path.join(workdir, "metrics.jsonl")

    def write_scalars(self, step, scalars):
        with open(self._path, "a") as f:
            f.write(json.dumps({"step": step, **scalars}) + "\n")


class MultiWriter:
    def __init__(self, *writers):
        self._writers = writers

    def write_scalars(self, step, scalars):
        scalars = {name: float(value) for name, value in scalars.items()}
        for writer in self._writers:
            writer.write_scalars(step, scalars)
