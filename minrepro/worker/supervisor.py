"""The worker's main program. It reads jobs as JSON lines, runs each in a thread, and ends when its input does."""

import base64
import compileall
import contextlib
import json
import os
import signal
import sys
import threading
import time
import traceback
import warnings
from collections.abc import Sequence

from . import hardware, space
from .channel import Message
from .confinement import Confinement, supervise
from .job import JobRunner, forbid_core_dumps
from .servers import Cancelled

MARK = "minrepro:"  # starts each line of ours, since a login script may print others
_GRACE = 5  # seconds for the running jobs to be killed at the end
_FOLDER = os.path.dirname(os.path.abspath(__file__))


def main(arguments: Sequence[str]) -> None:
    settings, scratch = json.loads(arguments[0]), os.path.dirname(_FOLDER)
    try:
        warnings.simplefilter("ignore")  # of forking with threads; those children touch no lock
        for number in (signal.SIGTERM, signal.SIGHUP):
            signal.signal(number, lambda *_: sys.exit(1))
        signal.signal(signal.SIGINT, signal.SIG_IGN)
        forbid_core_dumps()
        compileall.compile_dir(os.path.join(_FOLDER, "probes"), quiet=2)
        os.mkdir(cache := f"{scratch}/cache")
        holes = (cache, *map(os.path.realpath, settings["allow_write"]))
        supervise(scratch, holes, settings["slots"], settings["confinement"], lambda how: _Desk(how, cache).serve())
    finally:
        space.remove(scratch)


class _Desk:
    def __init__(self, confinement: Confinement, cache: str) -> None:
        self._confinement = confinement
        self._runner = JobRunner(confinement.make_jail, confinement.servers, cache)
        self._files: dict[str, bytes | None] = {}  # as last sent; None where that is what the disk holds
        self._cancels: dict[int, int] = {}
        self._lock, self._saying = threading.Lock(), threading.Lock()

    def serve(self) -> None:
        how = self._confinement
        self._say({"confinement": how.level, "refusal": how.refusal, "env": dict(os.environ), **hardware.describe()})
        try:
            for line in sys.stdin.buffer:
                message = json.loads(line)
                if "leave" in message:
                    break
                if "cancel" in message:
                    self._cancel(message["cancel"])
                else:
                    self._start(message)
        finally:
            for number in list(self._cancels):
                self._cancel(number)
            deadline = time.monotonic() + _GRACE
            while self._cancels and time.monotonic() < deadline:
                time.sleep(0.01)

    def _start(self, job: Message) -> None:
        """A file is null where it is as it was in the last job that had it."""
        for path, encoded in job["files"].items():
            if encoded is not None:
                content = base64.b64decode(encoded)
                self._files[path] = None if _is_on_disk(path, content) else content
        files = {path: held for path in job["files"] if (held := self._files[path]) is not None}
        cancelled, self._cancels[job["id"]] = os.pipe()
        threading.Thread(target=self._run, args=(job, files, cancelled), daemon=True).start()

    def _run(self, job: Message, files: dict[str, bytes], cancelled: int) -> None:
        try:
            result = self._runner.run(job, files, cancelled)
        except Cancelled:
            result = {"status": -signal.SIGKILL, "fault": "cancelled"}
        except OSError as error:
            result = {"status": -signal.SIGKILL, "fault": str(error)}
        except Exception:
            result = {"status": -signal.SIGKILL, "fault": traceback.format_exc()}
        self._say({"id": job["id"], **result})
        with self._lock:
            os.close(self._cancels.pop(job["id"]))
            os.close(cancelled)

    def _cancel(self, number: int) -> None:
        with self._lock:
            if number in self._cancels:
                os.write(self._cancels[number], b"x")

    def _say(self, message: Message) -> None:
        line = f"{MARK}{json.dumps(message)}\n".encode()
        with self._saying, contextlib.suppress(OSError):
            sys.stdout.buffer.write(line)
            sys.stdout.buffer.flush()


def _is_on_disk(path: str, content: bytes) -> bool:
    with contextlib.suppress(OSError):
        if os.path.getsize(path) == len(content):
            with open(path, "rb") as file:
                return file.read() == content
    return False
