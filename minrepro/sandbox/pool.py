"""Hands jobs to workers."""

import os
import threading

from minrepro.launch.run import Job, Run
from minrepro.sandbox.local import LocalPlace
from minrepro.sandbox.options import SandboxOptions
from minrepro.sandbox.worker import Worker, fault


class Pool:
    def __init__(self, place: LocalPlace, options: SandboxOptions) -> None:
        self._worker = Worker(place.connect()[0], options.allow_write, options.jobs or os.cpu_count() or 1)
        self.slots = self.cpu_slots = options.jobs or self._worker.facts["cores"]
        self.accelerator = "cpu"
        self.notes: list[str] = []
        self._free = threading.Semaphore(self.slots)
        self._running: set[int] = set()
        self._round = 0

    def run(self, job: Job) -> Run:
        started = self._round
        with self._free:
            if started != self._round:
                return fault("cancelled")
            number, result = self._worker.start(job, {})
            self._running.add(number)
            run = result.result()
            self._running.discard(number)
            return run

    def cancel(self) -> None:
        self._round += 1
        for number in list(self._running):
            self._worker.cancel(number)

    def close(self) -> None:
        self._worker.close()
