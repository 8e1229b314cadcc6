"""A line to a worker that is, or is reached through, a child process."""

import contextlib
import subprocess
import tempfile
from collections.abc import Iterator, Sequence

from minrepro.errors import SandboxError

GRACE = 10  # seconds for a worker to remove its scratch space, before it is told to end and then killed
COMPLAINT_LENGTH = 2000


class ProcessLine:
    def __init__(self, argv: Sequence[str]) -> None:
        """Ctrl-C does not reach the process, since the best result has still to be verified after it."""
        self._errors = tempfile.TemporaryFile()  # noqa: SIM115
        try:
            self._process = subprocess.Popen(
                argv, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=self._errors, start_new_session=True
            )
        except OSError as error:
            self._errors.close()
            raise SandboxError(f"Cannot run {argv[0]}: {error.strerror}. Check that it is installed.") from error

    def write(self, data: bytes) -> None:
        assert self._process.stdin
        self._process.stdin.write(data)
        self._process.stdin.flush()

    def lines(self) -> Iterator[bytes]:
        assert self._process.stdout
        with self._process.stdout as output:
            yield from output

    def complaint(self) -> str:
        with contextlib.suppress(subprocess.TimeoutExpired):
            self._process.wait(GRACE)
        with self._errors as errors:
            errors.seek(0)
            return errors.read().decode(errors="replace").strip()[-COMPLAINT_LENGTH:]

    def close(self) -> None:
        assert self._process.stdin
        with contextlib.suppress(OSError):
            self._process.stdin.close()
        for harder in (self._process.terminate, self._process.kill):
            try:
                self._process.wait(GRACE)
            except subprocess.TimeoutExpired:
                harder()
