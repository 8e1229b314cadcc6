"""Real runs of small scripts, through the same probe that a fuzz run uses."""

import os
import sys
from contextlib import closing

import pytest

from minrepro.fuzzing.outcome import Judge
from minrepro.fuzzing.rejection import Rejections
from minrepro.launch.launch import Launch
from minrepro.launch.module import Module
from minrepro.predicates.choose import FailureOptions
from minrepro.sandbox.choose import SandboxOptions, open_sandbox
from minrepro.search.runner import Runner

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def runner():
    with closing(open_sandbox(SandboxOptions(jobs=1), sys.executable)) as sandbox:
        yield Runner(sandbox)


def result(runner, folder, code, *, error=None, reject=()):
    path = str(folder / "train.py")
    module = Module(path, "__main__", f"import argparse, sys\nheads, loss, shape = 3, 9.0, 2\n{code}\n", edited=True)
    launch = Launch(sys.executable, ("train.py",), str(folder), ambient=os.environ, modules={path: module})
    judge = Judge(FailureOptions(error=error), None)
    return judge.outcome(runner.trial(launch, judge.probes), Rejections(["--heads"], reject), None).result


@pytest.mark.parametrize(
    ("code", "expected"),
    [
        ("argparse.ArgumentParser().parse_args(['--x'])", "rejected"),
        ("argparse.ArgumentParser().error('not with that')", "rejected"),
        ("if 8 % heads: raise ValueError('no')", "rejected"),
        ("if shape: raise NotImplementedError", "rejected"),
        ("assert 8 % heads == 0", "rejected"),
        ("if shape: raise RuntimeError('heads=3 is unsupported')", "rejected"),
        ("if 8 % heads: sys.exit('no')", "rejected"),
        ("raise SystemExit('--heads must divide 8')", "rejected"),
        ("assert shape == 4", "failed"),
        ("if loss > 5: raise ValueError('the loss must fall')", "failed"),
        ("if shape: raise RuntimeError('kernel fault')", "failed"),
        ("{}['heads']", "failed"),
        ("int('heads')", "failed"),
        ("import not_installed", "failed"),
        ("sys.exit(3)", "failed"),
        ("import os; os.abort()", "failed"),
        ("print('usage: heads must be even', file=sys.stderr)", "passed"),
    ],
)
def test_a_refusal_is_not_a_bug(runner, tmp_path, code, expected):
    assert result(runner, tmp_path, code) == expected


def test_the_user_has_the_last_word(runner, tmp_path):
    assert result(runner, tmp_path, "{}['a']", reject=["KeyError"]) == "rejected"
    assert result(runner, tmp_path, "if 8 % heads: raise ValueError('odd')", error="odd") == "failed"
    assert result(runner, tmp_path, "{}['a']", error="odd") == "other"
