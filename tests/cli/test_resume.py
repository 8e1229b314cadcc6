"""Shrinks that are stopped or killed, and resumed."""

import os
import random
import signal

import pytest

from tests.cli import shrinking
from tests.cli.shrinking import COMMAND, ERROR, FILES, failure_of, finish, journaled_runs, minrepro, report_in, write

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def whole(tmp_path_factory):
    """A project, and the folder of a shrink of it that nothing disturbed."""
    folder = tmp_path_factory.mktemp("whole")
    project = write(folder / "project", FILES)
    done = minrepro(project, "shrink", "--out", folder / "out", "--", *COMMAND)
    assert done.returncode == 0, done.stderr
    return project, folder / "out"


def begun(project, out, runs, words=None):
    process = shrinking.start(project, *(words or ["shrink", "--out", out, "--", *COMMAND]))
    shrinking.wait_for(process, lambda: journaled_runs(out) >= runs)
    return process


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM], ids=["Ctrl-C", "SIGTERM"])
def test_a_stopped_shrink_writes_its_best_and_can_go_on(whole, tmp_path, stop):
    project, reference = whole
    process = begun(project, tmp_path / "out", journaled_runs(reference) // 2)
    os.killpg(process.pid, stop)
    done = finish(process)
    assert done.returncode == 130, done.stderr
    assert "Traceback" not in done.stderr and "minrepro resume" in done.stderr
    assert report_in(tmp_path / "out")["stopped"] == "interrupted"

    (tmp_path / "out").rename(tmp_path / "moved")
    done = minrepro(tmp_path, "resume", "moved")
    assert done.returncode == 0, done.stderr
    assert done.stdout == (reference / "repro.py").read_text()
    assert report_in(tmp_path / "moved")["stopped"] == "finished"


@pytest.mark.parametrize("seed", range(2))
def test_a_shrink_killed_again_and_again_repeats_only_the_runs_in_flight(whole, tmp_path, seed):
    project, reference = whole
    out, needed = tmp_path / "out", journaled_runs(reference)
    points = sorted(random.Random(seed).sample(range(1, needed * 4 // 5), 3))
    for point in points:
        process = begun(project, out, point, ["resume", out] if out.exists() else None)
        process.kill()
        finish(process)
    done = minrepro(tmp_path, "resume", out)
    assert done.returncode == 0, done.stderr
    assert ERROR in failure_of(out)
    assert done.stdout == (reference / "repro.py").read_text()
    assert journaled_runs(out) <= needed + len(points) * os.cpu_count()


def test_a_second_shrink_and_a_changed_project_are_refused(tmp_path):
    project, out = write(tmp_path / "project", FILES), tmp_path / "out"
    process = begun(project, out, 10)
    process.send_signal(signal.SIGSTOP)
    try:
        for words in (["resume", out], ["shrink", "--overwrite", "--out", out, "--", *COMMAND]):
            second = minrepro(project, *words)
            assert second.returncode == 2 and "Another shrink is using" in second.stderr
    finally:
        process.kill()
        finish(process)
    write(project, {"config.json": "{}"})
    done = minrepro(project, "resume", out)
    assert done.returncode == 2 and "config.json" in done.stderr
