"""Writes the output folder. Each file appears whole or not at all, and report.json comes last."""

import os
import re
import shlex
import shutil
import tempfile
from collections.abc import Mapping
from pathlib import Path

from minrepro.errors import UsageError
from minrepro.launch.change import with_change
from minrepro.launch.launch import Launch
from minrepro.report.command import COPIES, SCRIPT, command_files
from minrepro.report.document import REPORT, Report, as_json, document
from minrepro.report.local import PRIVATE, Local, write_local
from minrepro.report.model import Result
from minrepro.report.real_data import real_data_in
from minrepro.report.redact import Redactor

REPRO, CONTROL, ISSUE = "repro.py", "control.py", "issue.md"
DATA, PROJECT, HLO = "data", "project", "hlo"
DOCKERFILE, NOTEBOOK = "Dockerfile", "repro.ipynb"
_OURS = (REPORT, REPRO, CONTROL, ISSUE, SCRIPT, COPIES, DATA, PROJECT, HLO, DOCKERFILE, NOTEBOOK)


def claim(out: Path, overwrite: bool) -> Path:
    """Make the folder, or refuse it. Returns its private folder. An earlier result stays until a new one is written."""
    if os.path.lexists(out) and not out.is_dir():
        raise UsageError(f"{out} is not a folder. Give another --out.")
    taken = [name for name in _OURS if os.path.lexists(out / name)]
    private = out / PRIVATE
    # Under these names there may be a project's own configs and data, which not even --overwrite may delete.
    if taken and not (private.is_dir() or _is_report(out / REPORT)):
        raise UsageError(f"{out} has files that minrepro did not write ({', '.join(taken)}). Give another --out.")
    if taken and not overwrite:
        raise UsageError(f"{out} holds an earlier result. Give another --out, or add --overwrite to replace it.")
    try:
        private.mkdir(mode=0o700, parents=True, exist_ok=True)
        private.chmod(0o700)
        (private / ".gitignore").write_text("*\n")
    except OSError as problem:
        raise UsageError(f"{out} can't be written: {problem.strerror}. Give another --out.") from None
    return private


def write_result(out: Path, result: Result, *, draft: bool = False, started_in: str | None = None) -> Report:
    """Replace whatever result is in `out`. A draft has no issue.md. `started_in` is as for `command_files`."""
    redactor = result.redactor = result.redactor or Redactor(result.original, result.environment)
    final = result.final and redactor.launch(result.final)  # no change, if it was verified as it should be
    report = document(result, redactor)
    files = _command_files(result, redactor, started_in)
    if final:
        files |= _script_files(final) if report["result"] == "script" else _project_files(final)
    files |= {f"{HLO}/{name}": redactor.text(text).encode() for name, text in result.explanation.hlo.items()}
    if final and report["result"] == "project":
        report["launch"]["cwd"] = os.path.relpath(final.cwd, _root(final))
    report["variables"] = sorted(redactor.variables(final)) if final else []
    report["real_data"] = redactor.json(real_data_in(final)) if final else []
    report["redactions"] = [redaction._asdict() for redaction in redactor.redactions]
    if not draft:
        from minrepro.report.issue import render_issue

        files[ISSUE] = render_issue(report, files).text.encode()
    _replace_all(out, {**files, REPORT: as_json(report)})
    check = result.failure.check
    write_local(out, Local(result.original.python, check if isinstance(check, str) else None))
    return report


def read_files(out: Path) -> dict[str, bytes]:
    """The files of a result, by their path in its folder."""
    paths = [path for name in _OURS for path in (out / name, *sorted((out / name).rglob("*"))) if path.is_file()]
    return {path.relative_to(out).as_posix(): path.read_bytes() for path in paths if "__pycache__" not in path.parts}


def write_file(path: Path, content: bytes) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=path.parent, prefix=".writing-") as folder:
        Path(folder, path.name).write_bytes(content)
        if path.name == SCRIPT:
            Path(folder, path.name).chmod(0o755)
        os.replace(Path(folder, path.name), path)


def _is_report(path: Path) -> bool:
    return path.is_file() and bool(re.match(rb'\{\s*"format": \d+,\s*"result"', path.read_bytes()))


def _replace_all(out: Path, files: Mapping[str, bytes]) -> None:
    old = read_files(out)
    for name, content in files.items():
        if old.get(name) != content:
            write_file(out / name, content)
    for name in old.keys() - files.keys():
        (out / name).unlink()
    for name in (COPIES, DATA, PROJECT, HLO):
        if not any(path.startswith(f"{name}/") for path in files):
            shutil.rmtree(out / name, ignore_errors=True)


def _script_files(final: Launch) -> dict[str, bytes]:
    (script,) = final.modules.values()
    files = {REPRO: script.text.encode()}
    control = final.control and with_change(final, final.control).entry
    if control and control.text != script.text:
        files[CONTROL] = control.text.encode()
    for path, content in final.files.items():
        if (name := os.path.relpath(path, final.cwd)).startswith(f"{DATA}/"):
            files[name] = content
    return files


def _project_files(final: Launch) -> dict[str, bytes]:
    contents = {**final.files, **{path: module.text.encode() for path, module in final.modules.items()}}
    root = _root(final)
    return {os.path.join(PROJECT, _in_project(path, root, final)): content for path, content in contents.items()}


def _installed_as(path: str) -> str | None:
    installed = re.search(r".*/(?:site|dist)-packages/(.+)", path)
    return installed and installed[1]


def _root(final: Launch) -> str:
    own = [os.path.dirname(path) for path in (*final.modules, *final.files) if not _installed_as(path)]
    return os.path.commonpath([final.cwd, *own])


def _in_project(path: str, root: str, final: Launch) -> str:
    """An included package goes where the command starts, so that it is imported in place of the installed one."""
    installed = _installed_as(path)
    return os.path.relpath(os.path.join(final.cwd, installed) if installed else path, root)


def _command_files(result: Result, redactor: Redactor, started_in: str | None) -> dict[str, bytes]:
    plain = command_files(result.original, result.command, started_in)
    script = redactor.shell(plain.pop(SCRIPT).decode(errors="surrogateescape"))
    copies = {name: redactor.file(content) for name, content in plain.items()}
    blanks = {name: redactor.named_in(copy.decode()) for name, copy in copies.items() if copy != plain[name]}
    if blanks:
        script = re.sub(r"(?m)^here=.*\n", lambda line: line[0] + _filling(blanks), script, count=1)
    if variables := {*redactor.named_in(script), *(name for names in blanks.values() for name in names)} - {"HOME"}:
        first, _, rest = script.partition("\n")
        script = f"{first}\n# Private values were taken out. Set them first: {', '.join(sorted(variables))}\n{rest}"
    return {SCRIPT: script.encode(errors="surrogateescape"), **copies}


def _filling(blanks: Mapping[str, list[str]]) -> str:
    """Shell lines that put the private values back, in temporary copies of the config files."""
    lines = [
        'filled="$(mktemp -d)" && trap \'rm -r "$filled"\' EXIT',
        f'cp -R "$here/{COPIES}" "$filled" && here="$filled"',
    ]
    for name, variables in blanks.items():
        path = f'"$filled"/{shlex.quote(name)}'
        lines.append(f'text="$(cat {path})"')
        lines += [f"""text=${{text//'${{{each}}}'/"${each}"}}""" for each in variables]
        lines.append(f"""printf '%s\\n' "$text" > {path}""")
    return "".join(f"{line}\n" for line in lines)
