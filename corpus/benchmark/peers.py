"""Gives a general-purpose reducer the same cores and the same time as minrepro had."""

import json
import os
import shlex
import subprocess
import sys
import time
from dataclasses import replace
from pathlib import Path

from corpus.benchmark.cases import CORPUS, Case, copy_as_scripts
from corpus.benchmark.confine import confined
from corpus.benchmark.peer_test import ACCEPTED
from corpus.benchmark.processes import run, scratch_folder
from corpus.benchmark.results import PYSOURCE_MINIMIZE, SHRINK_RAY, Measurement

PROGRAMS = {SHRINK_RAY: "shrinkray", PYSOURCE_MINIMIZE: "pysource-minimize"}


def measure_peer(peer: str, bin_folder: Path, case: Case, python: str, ours: Measurement) -> Measurement:
    with scratch_folder() as scratch:
        project, log = copy_as_scripts(case.project, scratch / "project"), scratch / "verdicts.jsonl"
        log.touch()
        test = scratch / "test.sh"
        words = [sys.executable, "-m", "corpus.benchmark.peer_test", case.name, python, str(log)]
        test.write_text(f'#!/bin/sh\nPYTHONPATH={shlex.quote(str(CORPUS.parent))} exec {shlex.join(words)} "$1"\n')
        test.chmod(0o755)
        program = str(bin_folder / PROGRAMS[peer])
        if peer == SHRINK_RAY:
            command = [program, *_shrink_ray_options(program), str(test), str(project)]
        else:
            command = [program, "--dir", str(project), "--track", ACCEPTED, "--", str(test), str(project)]
        path = os.pathsep.join([str(bin_folder), *os.get_exec_path()])
        env = {"PATH": path, "HOME": str(scratch), "TMPDIR": str(scratch), "LANG": "C.UTF-8"}
        start = time.monotonic()
        finished = run(confined(command, scratch), scratch, env, ours.seconds)
        verdicts = [json.loads(line) for line in log.read_text().splitlines()]

    tokens, progress = ours.original_tokens, []
    for verdict in verdicts:
        if verdict["accepted"] and verdict["tokens"] < tokens:
            tokens = verdict["tokens"]
            progress.append([round(verdict["time"] - start, 2), tokens])
    last_words = " ".join((finished.stdout + finished.stderr).split())[-200:]
    faults = []
    if finished.status:
        faults.append(f"stopped with status {finished.status}: {last_words}")
    elif not any(verdict["accepted"] for verdict in verdicts):  # or a broken set-up would count as a win for minrepro
        faults.append(f"never saw the original fail: {last_words}")
    return replace(
        ours,
        tokens=tokens,
        runs=len(verdicts),
        seconds=finished.seconds,
        faults=faults,
        progress=progress,
        own_cpu_share=None,
        own_peak_bytes=None,
    )


def _shrink_ray_options(program: str) -> list[str]:
    cores = len(os.sched_getaffinity(0))
    options = ["--ui=basic", "--no-history", "--input-type=arg", f"--parallelism={cores}"]
    # Its default limit is on address space, of which XLA reserves far more than it uses.
    options.append("--memory-limit=0")
    usage = subprocess.run([program, "--help"], capture_output=True, text=True, check=True).stdout
    # Every case fails on every run, so it need not spend runs on finding that out. Older releases have neither flag.
    return options + [flag for flag in ("--no-llm", "--assume-deterministic") if flag in usage]
