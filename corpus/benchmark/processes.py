"""Runs a command to its end or to a time limit."""

import os
import subprocess
import tempfile
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from shutil import copytree

#: Far more than any case needs, even on a busy machine.
RUN_SECONDS = 300.0


@dataclass(frozen=True)
class Finished:
    #: None if the time limit ended it; negative for a signal.
    status: int | None
    stdout: str
    stderr: str
    seconds: float


def run(command: Sequence[str], folder: Path, env: Mapping[str, str], limit: float) -> Finished:
    # Files, since a pipe stays open for as long as any child of the command lives.
    with tempfile.TemporaryFile("w+", errors="replace") as out, tempfile.TemporaryFile("w+", errors="replace") as err:
        start = time.monotonic()
        try:
            status = subprocess.call(
                command, cwd=folder, env=env, stdin=subprocess.DEVNULL, stdout=out, stderr=err, timeout=limit
            )
        except subprocess.TimeoutExpired:
            status = None
        seconds = time.monotonic() - start
        out.seek(0)
        err.seek(0)
        return Finished(status, out.read(), err.read(), seconds)


@contextmanager
def scratch_folder() -> Iterator[Path]:
    with tempfile.TemporaryDirectory(prefix="minrepro-benchmark-", ignore_cleanup_errors=True) as folder:
        yield Path(folder).resolve()


@dataclass(frozen=True)
class Program:
    """Arguments for an interpreter. Each run gets a fresh copy of the folder, and no variables but these."""

    python: str
    args: Sequence[str]
    folder: Path
    env: Mapping[str, str] = field(default_factory=dict)

    @contextmanager
    def ran(self, limit: float = RUN_SECONDS) -> Iterator[tuple[Finished, Path]]:
        """The run, and the folder that holds whatever it wrote."""
        with scratch_folder() as home:
            copy = copytree(self.folder, home / "work", symlinks=True)
            env = {"PATH": os.defpath, "HOME": str(home), "TMPDIR": str(home), **self.env}
            yield run([self.python, *self.args], Path(copy), env, limit), home

    def run(self, limit: float = RUN_SECONDS) -> Finished:
        with self.ran(limit) as (finished, _):
            return finished
