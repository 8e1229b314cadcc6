"""Workers on this machine."""

from minrepro.sandbox.options import SandboxOptions
from minrepro.sandbox.process import ProcessLine
from minrepro.sandbox.worker import Line, worker_command


class LocalPlace:
    def __init__(self, options: SandboxOptions, python: str) -> None:
        self._python = python

    def connect(self) -> list[Line]:
        return [ProcessLine(worker_command(self._python))]
