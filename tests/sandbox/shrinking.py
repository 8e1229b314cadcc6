"""Shrinks a corpus case with the real command."""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

CASE = Path(__file__).parents[2] / "corpus/keyword_spotter"
BUDGETS = ("120s", "300s")  # on a busy machine the first may not even confirm the failure


def shrink_corpus_case(folder, *flags):
    """The result need not be the smallest, but it must be smaller, and fail in the same way outside the sandbox."""
    case = json.loads((CASE / "case.json").read_text())
    project = shutil.copytree(CASE / "project", folder / "project")
    env = {**os.environ, **case["env"]}
    for budget in BUDGETS:
        out = folder / budget
        command = [sys.executable, "-m", "minrepro", "shrink", *flags, f"--budget={budget}", f"--out={out}", "--"]
        command += [sys.executable, *case["command"][1:]]
        shrink = subprocess.run(command, cwd=project, env=env, capture_output=True, text=True)
        if "budget ran out" not in shrink.stderr:
            break
    assert shrink.returncode == 0, shrink.stdout + shrink.stderr

    repro = out / "repro.py"
    assert repro.stat().st_size < sum(path.stat().st_size for path in project.rglob("*.py"))
    rerun = subprocess.run([sys.executable, repro], cwd=repro.parent, capture_output=True, text=True)
    assert re.search(case["error"], rerun.stderr), rerun.stderr
