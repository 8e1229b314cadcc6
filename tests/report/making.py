"""Launches and results for the tests of what is written."""

import os
import sys
from dataclasses import replace

from minrepro.launch.launch import ENTRY, Launch
from minrepro.launch.module import Module
from minrepro.launch.run import Run
from minrepro.predicates.base import Signature, Trial, Verdict
from minrepro.report.model import Result

VERSIONS = {"jax": "0.10.2", "jaxlib": "0.10.2", "numpy": "2.4.6"}
ENVIRONMENT = {
    "kind": "environment",
    "python": "3.11.9",
    "platform": "Linux x86_64",
    "distributions": VERSIONS,
    "backend": "cpu",
    "device_kind": "cpu",
    "device_count": 2,
}


def launch_of(code, cwd="/project", name="repro.py", **fields):
    path = os.path.join(cwd, name)
    fields.setdefault("modules", {path: Module(path, ENTRY, code, edited=True)})
    return Launch(fields.pop("python", sys.executable), (name,), str(cwd), **fields)


class Stated(Signature):
    def __init__(self, message, **facts):
        self._facts = {"kind": "error", "type": "RuntimeError", "message": message, "package": "jax", **facts}

    def judge(self, trial):
        return Verdict.SAME

    def summary(self):
        return f"{self._facts['type']}: {self._facts['message']} at train.py:7"

    def facts(self, trial):
        return self._facts


def result_of(code="import jax\n\njax.boom()\n", message="it broke", stderr="RuntimeError: it broke", **fields):
    original = fields.pop("original", None) or launch_of("import jax\n", name="train.py", args=("lr=1", "steps=2"))
    final = fields.pop("final", launch_of(code))
    trial = Trial(final or original, Run(1, "", stderr), None)
    defaults = {"command": replace(original), "signature": Stated(message), "environment": ENVIRONMENT}
    return Result(original=original, final=final, verified=trial, **{**defaults, **fields})
