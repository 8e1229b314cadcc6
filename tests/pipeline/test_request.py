import json
from dataclasses import replace
from pathlib import Path

import pytest

from minrepro.errors import UsageError
from minrepro.pipeline.options import ShrinkOptions
from minrepro.pipeline.request import Request
from minrepro.predicates.choose import FailureOptions
from minrepro.sandbox.choose import SandboxOptions


def stored(options):
    return json.loads(json.dumps(Request(("python", "train.py"), "/project", {"A": "1"}, options).to_json()))


def test_a_request_comes_back_for_the_folder_where_it_is_now():
    options = ShrinkOptions(
        FailureOptions(error="boom", check="grep x"),
        SandboxOptions(kind="ssh", hosts=("a", "b")),
        keep=("lr",),
        budget=60.0,
    )
    moved = replace(options, out=Path("moved"), overwrite=True)
    assert Request.from_json(stored(options), Path("moved")) == Request(
        ("python", "train.py"), "/project", {"A": "1"}, moved
    )


def test_paths_do_not_depend_on_where_the_resume_starts(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    request = stored(ShrinkOptions(sandbox=SandboxOptions(mounts=("data:/data",), allow_write=("logs",))))
    sandbox = Request.from_json(request, tmp_path).options.sandbox
    assert (sandbox.mounts, sandbox.allow_write) == ((f"{tmp_path}/data:/data",), (f"{tmp_path}/logs",))


def test_a_function_as_check_cannot_be_resumed():
    with pytest.raises(UsageError, match="Python function"):
        Request.from_json(stored(ShrinkOptions(FailureOptions(check=bool))), Path("out"))
