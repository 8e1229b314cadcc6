"""Shrinks a corpus case with the real command."""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

CASE = Path(__file__).parents[2] / "corpus/keyword_spotter"


def shrink_corpus_case(folder, *flags):
    """The result need not be the smallest, but it must be smaller, and fail in the same way outside the sandbox."""
    case = json.loads((CASE / "case.json").read_text())
    project = shutil.copytree(CASE / "project", folder / "project")
    env = {**os.environ, **case["env"]}
    flags = (*flags, "--budget=60s", f"--out={folder}/out")
    command = [sys.executable, "-m", "minrepro", "shrink", *flags, "--", sys.executable, *case["command"][1:]]
    shrink = subprocess.run(command, cwd=project, env=env, capture_output=True, text=True)
    assert shrink.returncode == 0, shrink.stdout + shrink.stderr

    repro = folder / "out/repro.py"
    assert repro.stat().st_size < sum(path.stat().st_size for path in project.rglob("*.py"))
    rerun = subprocess.run([sys.executable, repro], cwd=repro.parent, capture_output=True, text=True)
    assert re.search(case["error"], rerun.stderr), rerun.stderr
