"""Fuzz this case once for each seed, from a command that passes, and count the runs until its bug is found."""

import argparse
import json
import os
import shutil
import sys
import tempfile
from pathlib import Path

import minrepro

CASE = Path(__file__).resolve().parent
CONDITION = "attention=shared_kv and positions=rotary"
MISSES_ALLOWED = 0.1  # of the seeds


def runs_until_found(seed: int, limit: int) -> int | None:
    """It counts as found only with the right condition, and with no other finding."""
    env = {**os.environ, **json.loads((CASE / "case.json").read_text())["env"]}
    with tempfile.TemporaryDirectory() as folder:
        project = shutil.copytree(CASE / "project", Path(folder, "project"))
        report = minrepro.fuzz(
            [sys.executable, "train.py"],
            space=project / "space.toml",
            max_examples=limit,
            seed=seed,
            shrink=False,
            out=Path(folder, "out"),
            cwd=project,
            env=env,
        )
    if report["stopped"] == "interrupted":
        raise KeyboardInterrupt
    findings, coverage = report["findings"], report["coverage"]
    seen = "; ".join(f"run {finding['first_run']}: {finding['condition']}" for finding in findings) or "nothing"
    print(
        f"seed {seed}: {seen} ({report['configs']['run']} of {report['space']['size']:,} configs, "
        f"{coverage['pairs_covered']} of {coverage['pairs']} pairs)",
        flush=True,
    )
    is_found = [finding["condition"] for finding in findings] == [CONDITION] and findings[0]["first_run"] <= limit
    return findings[0]["first_run"] if is_found else None


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m corpus.config_corner.benchmark", description=__doc__)
    parser.add_argument("--seeds", type=int, default=10, metavar="N", help="default: %(default)s")
    parser.add_argument("--max-examples", type=int, default=100, metavar="N", help="default: %(default)s")
    options = parser.parse_args()
    runs = [runs_until_found(seed, options.max_examples) for seed in range(options.seeds)]
    found = sorted(count for count in runs if count)
    print(f"Found within {options.max_examples} runs for {len(found)} of {options.seeds} seeds, at runs {found}.")
    return int(options.seeds - len(found) > MISSES_ALLOWED * options.seeds)


if __name__ == "__main__":
    sys.exit(main())
