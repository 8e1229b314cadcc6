"""Our end of a worker. The worker's source goes over the same line as its jobs, so no host needs minrepro."""

import base64
import contextlib
import functools
import itertools
import json
import os
import signal
import threading
from collections.abc import Iterator, Mapping
from concurrent.futures import Future, InvalidStateError
from pathlib import Path
from typing import Protocol

import minrepro.worker
from minrepro.launch.run import Job, Json, Run

MARK = b"minrepro:"
# Reads exactly the source, and becomes the supervisor. It is one line, so that it survives any shell.
_BOOTSTRAP = (
    "import json,os,sys,tempfile;"
    "sys.version_info>=(3,10) or sys.exit('minrepro needs Python 3.10 or later, not '+sys.version.split()[0]);"
    "files,settings=json.loads(sys.stdin.buffer.readline());"
    "top=os.path.realpath(tempfile.mkdtemp(prefix='minrepro-'))+'/worker/';"
    "[os.makedirs(os.path.dirname(top+name),exist_ok=True) or open(top+name,'wb').write(text.encode())"
    " for name,text in files.items()];"
    "os.execv(sys.executable,[sys.executable,'-I','-S',top+'boot.py','supervisor',json.dumps(settings)])"
)


def worker_command(python: str) -> list[str]:
    return [python, "-I", "-S", "-c", _BOOTSTRAP]


class Line(Protocol):
    """The standard streams of a process that runs `worker_command`."""

    def write(self, data: bytes) -> None: ...

    def lines(self) -> Iterator[bytes]: ...

    def complaint(self) -> str:
        """Once the lines have ended: why, as far as it said."""

    def close(self) -> None:
        """End the process, gently at first."""


class WorkerLost(Exception):
    """The worker did not start."""


def fault(why: str) -> Run:
    return Run(-signal.SIGKILL, fault=why)


@functools.cache
def _source() -> dict[str, str]:
    folder = Path(minrepro.worker.__file__).parent
    return {path.relative_to(folder).as_posix(): path.read_text("utf-8") for path in folder.rglob("*.py")}


class Worker:
    """Runs many jobs at once. `facts` is its first message: its hardware, environment and confinement."""

    def __init__(self, line: Line, allow_write: tuple[str, ...], slots: int) -> None:
        self._line = line
        self._ids = itertools.count()
        self._waiting: dict[int, Future[Run]] = {}
        self._sent: dict[str, bytes] = {}
        self._writing = threading.Lock()
        self._facts: Future[Mapping[str, Json]] = Future()
        self.lost: str | None = None
        threading.Thread(target=self._listen, daemon=True).start()
        best = os.environ.get("MINREPRO_CONFINEMENT", "namespaces")
        self._write([_source(), {"allow_write": allow_write, "slots": slots, "confinement": best}])

    @property
    def facts(self) -> Mapping[str, Json]:
        """Waits for the worker to start."""
        return self._facts.result()

    def start(self, job: Job, variables: Mapping[str, str]) -> tuple[int, "Future[Run]"]:
        result: Future[Run] = Future()
        with self._writing:
            number = next(self._ids)
            self._waiting[number] = result
            new = {path: content for path, content in job.files.items() if self._sent.get(path) != content}
            self._sent.update(new)
            files = {path: base64.b64encode(new[path]).decode() if path in new else None for path in job.files}
            self._write({**vars(job), "id": number, "files": files, "variables": variables})
        if self.lost:
            self._settle(number, fault(self.lost))
        return number, result

    def cancel(self, number: int) -> None:
        with self._writing:
            self._write({"cancel": number})

    def close(self) -> None:
        if self._facts.done():
            with self._writing:
                self._write({"leave": True})
        self._line.close()

    def _write(self, message: object) -> None:
        with contextlib.suppress(OSError, ValueError):  # the listener finds out why
            self._line.write(json.dumps(message, default=dict).encode() + b"\n")

    def _listen(self) -> None:
        with contextlib.suppress(OSError, ValueError):
            for line in self._line.lines():
                if (start := line.find(MARK + b"{")) >= 0:
                    message = json.loads(line[start + len(MARK) :])
                    if "id" in message:
                        self._settle(message["id"], _run_of(message))
                    else:
                        self._facts.set_result(message)
        self.lost = self._line.complaint() or "the worker ended without a word"
        if not self._facts.done():
            self._facts.set_exception(WorkerLost(self.lost))
        for number in list(self._waiting):
            self._settle(number, fault(self.lost))

    def _settle(self, number: int, run: Run) -> None:
        if result := self._waiting.pop(number, None):
            with contextlib.suppress(InvalidStateError):
                result.set_result(run)


def _run_of(message: Mapping[str, Json]) -> Run:
    events = []
    for line in message.get("events", "").splitlines():
        with contextlib.suppress(ValueError):  # cut short by a kill
            events.append(json.loads(line))
    fields = {name: value for name, value in message.items() if name in Run.__dataclass_fields__}
    return Run(**{**fields, "events": tuple(events)})
