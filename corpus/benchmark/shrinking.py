"""Runs minrepro on a case as a user would, and measures it."""

import json
import os
import shutil
import sys
from dataclasses import replace
from pathlib import Path

from corpus.benchmark.cases import Case, copy_as_scripts, copy_project
from corpus.benchmark.judge import result_faults
from corpus.benchmark.padding import pad_project
from corpus.benchmark.processes import RUN_SECONDS, run, scratch_folder
from corpus.benchmark.results import Measurement
from corpus.benchmark.sizes import project_tokens, result_tokens, source_tokens

#: A shrink's time is divided by the quickest of this many runs, so that a cold disk cache does not flatter it.
COLD_RUNS = 2


def measure_shrink(case: Case, python: str, budget: float, padded: bool, keep: Path | None) -> Measurement:
    with scratch_folder() as scratch:
        project, out = copy_project(case.project, scratch / "project"), scratch / "out"
        if padded:
            pad_project(project)
        scripts = copy_as_scripts(project, scratch / "scripts")
        cold_seconds = _cold_seconds(case, scripts, python)

        before = _contents(project)
        minrepro = str(Path(sys.executable).with_name("minrepro"))
        command = [minrepro, "shrink", "--out", str(out), "--budget", f"{budget:.0f}s", *case.flags]
        env = {**os.environ, **case.env, "PATH": os.pathsep.join([os.path.dirname(python), *os.get_exec_path()])}
        finished = run([*command, "--", *case.command], project, env, budget + RUN_SECONDS)
        faults = [] if _contents(project) == before else ["changed the project"]
        if keep:
            out.mkdir(exist_ok=True)
            shutil.copytree(out, keep, dirs_exist_ok=True)
            (keep / "output.txt").write_text(finished.stderr + finished.stdout)

        original, reference = project_tokens(scripts), source_tokens(case.reference.read_text())
        measurement = Measurement(original, reference, original, 0, finished.seconds, cold_seconds, faults)
        if finished.status != 0 or not (out / "report.json").is_file():
            last_words = " ".join(finished.stderr.split())[-200:]
            return replace(measurement, faults=[*faults, f"status {finished.status}: {last_words}"])
        report = json.loads((out / "report.json").read_text())
        resources = report["resources"]
        return replace(
            measurement,
            faults=faults + result_faults(case, out, python),
            tokens=result_tokens(out) if (out / "repro.py").is_file() else original,
            runs=report["runs"]["total"],
            progress=[[point["seconds"], point["tokens"]] for point in report["progress"]],
            own_cpu_share=resources["own_cpu_seconds"] / total if (total := resources["total_cpu_seconds"]) else None,
            own_peak_bytes=resources["own_peak_bytes"],
        )


def _cold_seconds(case: Case, scripts: Path, python: str) -> float:
    """A run that hangs lasts for as long as the user said to wait."""
    if case.kind == "hang":
        return float(case.flag("--hang"))
    program, _ = case.programs(scripts, python)
    return min(program.run().seconds for _ in range(COLD_RUNS))


def _contents(folder: Path) -> dict[Path, bytes | None]:
    return {path: path.read_bytes() if path.is_file() else None for path in folder.rglob("*")}
