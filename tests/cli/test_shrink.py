"""Whole shrinks, through the real program."""

import json
import os
import pty
import re
import subprocess
import sys
from contextlib import suppress

import pytest

import minrepro as library
from tests.cli.shrinking import COMMAND, ERROR, FILES, MINREPRO, failure_of, minrepro, report_in, snapshot, write

pytestmark = pytest.mark.slow


@pytest.fixture
def project(tmp_path):
    return write(tmp_path / "my project", FILES)


@pytest.fixture
def out(tmp_path):
    return tmp_path / "out"


def test_a_project_becomes_one_short_script_and_is_not_touched(project, out):
    before = snapshot(project)
    done = minrepro(project, "shrink", "--out", out, "--", *COMMAND)
    assert done.returncode == 0, done.stderr
    assert snapshot(project) == before
    assert done.stdout == (out / "repro.py").read_text()
    assert ERROR in failure_of(out)
    assert report_in(out)["sizes"]["after"]["lines"] <= 3
    assert "fmean requires" in done.stderr and str(out) in done.stderr and "\x1b" not in done.stderr

    command = (out / "command.sh").read_text()
    assert "--pool mean" in command and not re.search("--verbose|--steps|RUN_NAME", command)
    assert ERROR in subprocess.run(["bash", out / "command.sh"], cwd=project, capture_output=True, text=True).stderr


def test_only_settings_and_json_and_no_silent_overwrite(project, out):
    words = ["--out", out, "--only", "settings", "--json", "--", *COMMAND]
    done = minrepro(project, "shrink", *words)
    assert done.returncode == 0, done.stderr
    assert json.loads(done.stdout) == report_in(out)
    assert (out / "command.sh").exists() and not (out / "repro.py").exists()

    first = snapshot(out)
    again = minrepro(project, "shrink", *words)
    assert again.returncode == 2 and "--overwrite" in again.stderr
    assert snapshot(out) == first
    assert minrepro(project, "shrink", "--overwrite", *words).returncode == 0


def test_what_is_pinned_stays(project, out):
    write(
        project,
        {"train.py": FILES["train.py"].replace("    model =", "    print('mine')  # minrepro: keep\n    model =")},
    )
    done = minrepro(project, "shrink", "--out", out, "--keep", "verbose$", "--keep", "starting", "--", *COMMAND)
    assert done.returncode == 0, done.stderr
    assert 'print("mine")' in done.stdout and "starting" in done.stdout
    assert "--verbose" in (out / "command.sh").read_text()
    assert ERROR in failure_of(out)


def test_the_budget_ends_with_a_result_that_fails(project, out):
    write(project, {"data.py": "import time\ntime.sleep(2)\n" + FILES["data.py"]})
    done = minrepro(project, "shrink", "--out", out, "--budget", "9s", "--json", "--", *COMMAND)
    assert done.returncode == 0, done.stderr
    assert json.loads(done.stdout)["stopped"] == "budget"
    assert "minrepro resume" in done.stderr
    assert ERROR in subprocess.run(["bash", out / "command.sh"], cwd=project, capture_output=True, text=True).stderr


@pytest.mark.parametrize(
    ("flags", "command", "status", "message"),
    [
        ([], [sys.executable, "train.py", "config.json"], 1, "(?i)passes|status 0|no failure"),
        (["--error", "MemoryError"], COMMAND, 1, "MemoryError[^$]*fmean requires"),
        (["--error", "fmean("], COMMAND, 2, "--error is not a valid regular expression"),
        (["--keep", "["], COMMAND, 2, "--keep"),
        (["--jobs", "0"], COMMAND, 2, "--jobs"),
        ([], ["python9", "train.py"], 2, "python9"),
        ([], [sys.executable, "nowhere.py"], 2, r"nowhere\.py"),
        ([], [sys.executable, "broken.py"], 2, r"(?i)broken\.py"),
        ([], [sys.executable, "needy.py"], 2, "not_installed_anywhere[^$]*--error"),
        (["--out", "train.py"], COMMAND, 2, "not a folder"),
    ],
    ids=["passes", "other error", "regex", "keep", "jobs", "interpreter", "script", "syntax", "module", "out"],
)
def test_bad_input_gets_a_message_and_leaves_nothing(project, flags, command, status, message):
    write(project, {"broken.py": "def f(:\n", "needy.py": "import not_installed_anywhere\n"})
    before = snapshot(project)
    done = minrepro(project, "shrink", *flags, "--", *command)
    assert (done.returncode, done.stdout) == (status, ""), done.stderr
    assert re.search(message, done.stderr.partition("minrepro: ")[2]), done.stderr
    assert "minrepro/cli" not in done.stderr
    assert snapshot(project) == before


def test_from_python(project, out):
    seen = []

    def check(candidate):
        seen.append(candidate.status)
        return "fmean" in candidate.stderr

    report = library.shrink(COMMAND, cwd=project, out=out, error="fmean", check=check, budget="5m")
    assert report == report_in(out)
    assert seen and ERROR in failure_of(out)
    with pytest.raises(library.NoFailureError):
        library.shrink([sys.executable, "data.py"], cwd=project, out=out, overwrite=True)
    assert report == report_in(out)


def test_a_terminal_gets_a_live_line_and_a_highlighted_script(tmp_path, out):
    write(tmp_path / "project", {"train.py": "import statistics\nprint(1)\nstatistics.fmean([])\n"})
    screen, terminal = pty.openpty()
    words = [*MINREPRO, "shrink", "--out", out, "train.py"]
    env = {**os.environ, "TERM": "xterm", "NO_COLOR": "", "PATH": os.path.dirname(sys.executable)}
    process = subprocess.Popen(
        words, cwd=tmp_path / "project", env=env, stdin=terminal, stdout=terminal, stderr=terminal
    )
    os.close(terminal)
    shown = b""
    with suppress(OSError):  # how a terminal says that it has closed
        while chunk := os.read(screen, 4096):
            shown += chunk
    os.close(screen)
    assert process.wait() == 0, shown
    assert b"\r\x1b[2K" in shown  # redrawn
    assert re.search(rb"\x1b\[[\d;]+mimport\x1b", shown)
    assert shown.rindex(b"\x1b[?25h") > shown.rindex(b"\x1b[?25l")  # the cursor is back
