"""A small project without a framework, and the ways in which a user would shrink it and check the result."""

import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

PATIENCE = 300  # seconds, on a busy machine
MINREPRO = (sys.executable, "-m", "minrepro")

FILES = {
    "train.py": """\
import argparse
import json
import os

import data
from net.layers import Stack


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("config")
    parser.add_argument("--steps", type=int, default=3)
    parser.add_argument("--pool", default="max")
    parser.add_argument("--verbose", action="store_true")
    args = parser.parse_args()
    with open(args.config) as file:
        config = json.load(file)
    print("starting", os.environ.get("RUN_NAME"))
    model = Stack(config.get("width", 4), args.pool)
    for step, batch in enumerate(data.batches(args.steps)):
        loss = model.apply(batch)
        if args.verbose:
            print(step, loss)


if __name__ == "__main__":
    main()
""",
    "data.py": """\
def batches(steps):
    for step in range(steps):
        yield [float(step + offset) for offset in range(3)]


def describe(batch):
    return f"{len(batch)} values"
""",
    "net/__init__.py": "",
    "net/layers.py": """\
import statistics


class Stack:
    def __init__(self, width, pool):
        self.width = width
        self.pool = pool
        self.scale = 0.5

    def apply(self, batch):
        scaled = [value * self.scale for value in batch]
        if self.pool == "mean":
            return statistics.fmean(scaled[self.width :])
        return max(scaled)
""",
    "config.json": '{"width": 8, "dropout": 0.1, "name": "small"}\n',
}
COMMAND = ["RUN_NAME=first", sys.executable, "train.py", "config.json", "--steps", "5", "--pool", "mean", "--verbose"]
ERROR = "StatisticsError: fmean requires at least one data point"


def write(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
    return folder


def snapshot(folder):
    return {path: (path.read_bytes(), path.stat().st_mtime_ns) for path in folder.rglob("*") if path.is_file()}


def start(folder, *words, program=MINREPRO):
    """In a process group of its own, as a shell would start it."""
    pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    return subprocess.Popen([*program, *map(str, words)], cwd=folder, text=True, start_new_session=True, **pipes)


def finish(process):
    try:
        out, err = process.communicate(timeout=PATIENCE)
    finally:
        process.kill()
    return subprocess.CompletedProcess(process.args, process.returncode, out, err)


def minrepro(folder, *words, program=MINREPRO):
    return finish(start(folder, *words, program=program))


def report_in(out):
    return json.loads((out / "report.json").read_text())


def failure_of(out):
    """What the result prints when it is copied to an empty folder and run with no variables."""
    with tempfile.TemporaryDirectory() as empty:
        shutil.copy(out / "repro.py", empty)
        if (out / "data").exists():
            shutil.copytree(out / "data", Path(empty, "data"))
        done = subprocess.run([sys.executable, "repro.py"], cwd=empty, env={}, capture_output=True, text=True)
    return done.stderr


def journaled_runs(out):
    journal = out / ".minrepro" / "journal.jsonl"
    return journal.read_bytes().count(b'\n{"kind":"run"') if journal.exists() else 0


def wait_for(process, condition):
    deadline = time.monotonic() + PATIENCE
    while not condition():
        assert process.poll() is None, finish(process).stderr
        if time.monotonic() > deadline:
            os.killpg(process.pid, 9)
            raise TimeoutError
        time.sleep(0.02)
