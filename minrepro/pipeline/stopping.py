"""Ends the search at the budget, at Ctrl-C and at SIGTERM, so that the best result can still be verified."""

import signal
import threading
from types import FrameType, TracebackType

from minrepro.report.model import Stop
from minrepro.search.runner import Runner


class Stopping:
    def __init__(self, runner: Runner, budget: float | None) -> None:
        self.reason: Stop = "finished"
        self._runner = runner
        self._timer = None if budget is None else threading.Timer(budget, self._stop, ["budget"])
        self._handlers: dict[signal.Signals, signal._HANDLER] = {}
        self._stoppers: list[threading.Thread] = []

    def __enter__(self) -> "Stopping":
        if threading.current_thread() is threading.main_thread():
            self._handlers = {
                number: signal.signal(number, self._interrupt) for number in (signal.SIGINT, signal.SIGTERM)
            }
        if self._timer:
            self._timer.start()
        return self

    def __exit__(
        self, kind: type[BaseException] | None, error: BaseException | None, trace: TracebackType | None
    ) -> None:
        self._end_budget()
        for number, handler in self._handlers.items():
            signal.signal(number, handler)

    def wind_up(self) -> None:
        """Runs go on again, for verifying. Only another interrupt stops them."""
        self._end_budget()
        for stopper in self._stoppers:
            stopper.join()
        self._runner.go_on()

    def _end_budget(self) -> None:
        if self._timer:
            self._timer.cancel()
            self._timer.join()

    def _interrupt(self, number: int, frame: FrameType | None) -> None:
        # In a thread, since the interrupted code may hold a lock that stopping needs.
        self._stoppers.append(threading.Thread(target=self._stop, args=["interrupted"]))
        self._stoppers[-1].start()

    def _stop(self, reason: Stop) -> None:
        self.reason = reason
        self._runner.stop()
