import json
import os
import subprocess
import sys
from dataclasses import replace

from minrepro.launch.launch import Launch
from minrepro.launch.module import Module
from minrepro.report.command import as_written, command_files, command_line, swappable_files

SHOW = """
import json, os, sys
config = sys.argv[1].removeprefix("--config=")
beside = os.path.join(os.path.dirname(config), "models", "s.yml")
print(json.dumps([open(config).read(), open(beside).read(), sys.argv[2:], os.environ["A"]]))
"""
HOSTILE = "$(touch x) 'a\" `b`\n;"


def launches(root):
    files = {f"{root}/c/base.yml": b"a: 1\nb: 2\n", f"{root}/c/models/s.yml": b"c: 3\n", f"{root}/d.txt": b"words"}
    args = ("--config=c/base.yml", "d.txt", HOSTILE)
    original = Launch("/env/bin/python", ("train.py",), str(root), args, env={"A": HOSTILE}, files=files)
    return original, replace(original, files={**files, f"{root}/c/base.yml": b"b: 2\n"})


def test_the_script_runs_the_shrunk_copy_with_its_neighbours(tmp_path):
    project, out = tmp_path / "project", tmp_path / "an out's folder"
    project.mkdir()
    (project / "train.py").write_text(SHOW)
    for name, content in command_files(*launches(project), started_in=str(tmp_path)).items():
        (out / name).parent.mkdir(parents=True, exist_ok=True)
        (out / name).write_bytes(content)
    (tmp_path / "python").symlink_to(sys.executable)
    env = {"PATH": f"{tmp_path}{os.pathsep}{os.defpath}"}
    done = subprocess.run(["bash", f"{out.name}/command.sh"], cwd=tmp_path, env=env, capture_output=True, check=True)
    assert json.loads(done.stdout) == ["b: 2\n", "c: 3\n", ["d.txt", HOSTILE], HOSTILE]


def test_only_named_configs_can_be_swapped():
    assert swappable_files(launches("/p")[0]) == {"/p/c/base.yml"}


def test_as_written_leaves_the_projects_own_files_as_they_were():
    original, minimal = launches("/p")
    written = as_written(original, minimal)
    assert written.files[written.args[0].removeprefix("--config=")] == b"b: 2\n"
    assert original.files.items() <= written.files.items()


def test_an_unchanged_config_is_not_copied():
    original, _ = launches("/p")
    assert list(command_files(original, original)) == ["command.sh"]
    assert as_written(original, original) == original


def test_a_notebook_needs_no_file_that_the_project_lacks(tmp_path):
    script = Module(f"{tmp_path}/a b.ipynb.py", "__main__", "print('cell 1')\nprint(2)\n", edited=True)
    launch = Launch("python", ("a b.ipynb.py",), str(tmp_path), modules={script.path: script})
    (tmp_path / "python").symlink_to(sys.executable)
    text, env = command_files(launch, launch)["command.sh"], {"PATH": f"{tmp_path}{os.pathsep}{os.defpath}"}
    assert subprocess.run(["bash"], input=text, env=env, capture_output=True).stdout == b"cell 1\n2\n"
    assert command_line(launch) == "'a b.ipynb'"


def test_command_line():
    launch = Launch("/env/bin/python3", ("-m", "a.b"), "/p", ("--n", "1"), ("-u",), {"XLA_FLAGS": "--a --b"})
    assert command_line(launch) == "XLA_FLAGS='--a --b' python -u -m a.b --n 1"
