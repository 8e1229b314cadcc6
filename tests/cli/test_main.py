import errno
import inspect
import json
import re
import subprocess
import sys
from pathlib import Path

import pytest
import typer

import minrepro
from minrepro.cli.main import app, main
from minrepro.pipeline import shrink as pipeline
from minrepro.pipeline.options import ShrinkOptions
from minrepro.predicates.choose import FailureOptions
from minrepro.sandbox.choose import SandboxOptions
from tests.cli.test_display import REPORT

COMMANDS = typer.main.get_command(app).commands
REFERENCE = Path(__file__).parents[2] / "docs" / "reference.md"


def flags_of(command):
    return {name for parameter in COMMANDS[command].params for name in parameter.opts if name.startswith("--")}


@pytest.fixture
def run(monkeypatch, capsys):
    def run(*words):
        monkeypatch.setattr(sys, "argv", ["minrepro", *words])
        with pytest.raises(SystemExit) as ended:
            main()
        return (ended.value.code, *capsys.readouterr())

    return run


@pytest.fixture
def asked(monkeypatch, tmp_path):
    """What reaches the pipeline, which answers with a fixed report."""
    calls = []

    def shrink(words, options, observer, cwd=None, environ=None):
        calls.append((list(words), options))
        options.out.mkdir(exist_ok=True)
        return REPORT

    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(pipeline, "shrink", shrink)
    return calls


@pytest.mark.parametrize("command", COMMANDS)
def test_each_help_has_an_example(run, command):
    status, out, _ = run(command, "--help")
    assert status == 0
    assert re.search(rf"Examples?:\n +minrepro {command} ", out)


def test_help_imports_nothing_heavy():
    code = "import sys\nfrom minrepro.cli.main import main\ntry: main()\nfinally: print(*sys.modules, file=sys.stderr)"
    done = subprocess.run([sys.executable, "-c", code, "shrink", "--help"], capture_output=True, text=True, check=True)
    loaded = set(done.stderr.split())
    assert "minrepro.cli.shrink" in loaded
    assert not loaded & {"rich", "hypothesis", "jinja2", "docker", "libcst", "minrepro.pipeline", "minrepro.launch"}


@pytest.mark.parametrize("command", COMMANDS)
def test_the_reference_has_every_flag(command):
    assert flags_of(command) <= set(re.findall(r"--[a-z-]+", REFERENCE.read_text()))


def test_the_python_keywords_are_the_flags():
    keywords = set(inspect.signature(minrepro.shrink).parameters) - {"command", "cwd", "env", "observer"}
    assert keywords == {flag[2:].replace("-", "_") for flag in flags_of("shrink") - {"--json"}}


def test_flags_and_keywords_ask_for_the_same(run, asked):
    flags = """--out o --overwrite --budget 1m --error E --graphs 2 --function f --nan --inf --profile-lacks P
        --differs-with a=1 --nondeterministic --rtol 0.1 --atol 0.2 --hang 5 --check C --keep k1 --keep k2 --include i
        --only settings --timeout 9s --memory 1K --seed 4 --sandbox ssh --jobs 3 --accelerator tpu --allow-write w
        --image I --mount m --srun-args=-pa --hosts a,b --ranks 2"""
    assert run("shrink", *flags.split(), "--", "python", "x y.py")[0] == 0
    minrepro.shrink(
        "python 'x y.py'",
        out="o",
        overwrite=True,
        budget="1m",
        error="E",
        graphs=2,
        function="f",
        nan=True,
        inf=True,
        profile_lacks="P",
        differs_with="a=1",
        nondeterministic=True,
        rtol=0.1,
        atol=0.2,
        hang=5,
        check="C",
        keep=["k1", "k2"],
        include="i",
        only="settings",
        timeout=9,
        memory="1K",
        seed=4,
        sandbox="ssh",
        jobs=3,
        accelerator="tpu",
        allow_write=Path("w"),
        image="I",
        mount="m",
        srun_args="-pa",
        hosts="a,b",
        ranks=2,
    )
    options = ShrinkOptions(
        FailureOptions("E", 2, "f", True, True, "P", True, 0.1, 0.2, True, 5.0, "C"),
        SandboxOptions("ssh", 3, "tpu", "I", ("m",), ("w",), "-pa", ("a", "b"), 2),
        *(Path("o"), True, "a=1", ("k1", "k2"), ("i",), "settings", 60.0, 9.0, 1024, 4),
    )
    assert asked == [(["python", "x y.py"], options)] * 2


def test_defaults_and_the_words_after_the_program_are_left_alone(run, asked):
    run("shrink", "python", "train.py", "--seed", "3", "--out", "--", "-h")
    minrepro.shrink([Path("train.py")])
    words = ["python", "train.py", "--seed", "3", "--out", "--", "-h"]
    assert asked == [(words, ShrinkOptions()), (["train.py"], ShrinkOptions())]


def test_json_is_alone_on_standard_output(run, asked):
    assert json.loads(run("shrink", "--json", "train.py")[1]) == REPORT


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("shrink", "Missing argument"),
        ("shrink --budget soon x.py", "--budget takes a time"),
        ("shrink --memory 8 x.py", "--memory takes a size"),
        ("shrink --sandbox cloud x.py", "local"),
        ("shrink --erorr E x.py", "--error"),
        ("shrink --differs-with a=1 --passes-with b=1 x.py", "Leave out --passes-with"),
    ],
)
def test_bad_flags(run, asked, words, message):
    status, out, err = run(*words.split())
    assert (status, out, asked) == (2, "", [])
    assert message in err and "Traceback" not in err


@pytest.mark.parametrize(
    ("error", "status", "message"),
    [
        (minrepro.NoFailureError("It passes."), 1, "minrepro: It passes.\n"),
        (minrepro.SandboxError("No [bold]engine."), 3, "minrepro: No [bold]engine.\n"),
        (OSError(errno.ENOSPC, "No space left", "out/repro.py"), 2, "minrepro: No space left: out/repro.py\n"),
        (KeyboardInterrupt(), 130, ""),
        (KeyError("ours"), 70, "This is a bug in minrepro"),
    ],
)
def test_errors_become_statuses(run, monkeypatch, error, status, message):
    def fail(*_):
        raise error

    monkeypatch.setattr(pipeline, "shrink", fail)
    ended, _, err = run("shrink", "train.py")
    assert ended == status
    assert message in err and ("Traceback" in err) == (status == 70)
