"""The Python processes of a run, as the `watch` probe saw them."""

import os
from dataclasses import dataclass, field
from functools import cached_property

from minrepro.errors import UsageError
from minrepro.launch.python_line import PythonLine, split_python_line
from minrepro.launch.run import Event, Run
from minrepro.worker.probes.watch import FRAMEWORKS

_RELAYED = ("CalledProcessError", "SystemExit")  # a parent that only passes its child's failure on


@dataclass
class Program:
    """A Python process, with the events of all that it forked or started in turn."""

    start: Event
    parent: "Program | None"
    events: list[Event] = field(default_factory=list)

    @cached_property
    def line(self) -> PythonLine:
        return split_python_line(self.start["argv"][1:])

    def of_kind(self, kind: str) -> list[Event]:
        return [event for event in self.events if event["kind"] == kind]

    def is_installed(self, path: str) -> bool:
        return path.startswith(tuple(self.start["sites"])) or "/site-packages/" in path or "/dist-packages/" in path

    @property
    def is_worker(self) -> bool:
        """It cannot be started alone: multiprocessing or torchrun holds its other end."""
        if self.parent is None:
            return False
        return len(self.line.target) == 0 or self.line.target[0] == "-c" or self._gained("LOCAL_RANK")

    def _gained(self, variable: str) -> bool:
        return variable in self.start["environ"] and not (self.parent and variable in self.parent.start["environ"])


def failing_program(run: Run) -> Program:
    programs = [program for program in _programs(run) if not program.is_worker]
    if not programs:
        said = "\n".join(run.stderr.strip().splitlines()[-5:])
        raise UsageError(
            f"The command ended with status {run.status}, and no Python process was seen in it. minrepro needs "
            "CPython 3.10 or later, started without -I, -E or -S. "
            "A shell script should add to PYTHONPATH, not replace it." + (f"\nIt printed:\n{said}" if said else "")
        )
    # The last of equals: a shell script stops at its failure, and a child is nearer to it than its parent.
    return max(reversed(programs), key=lambda program: _suspicion(program, programs, run))


def _programs(run: Run) -> list[Program]:
    programs: list[Program] = []
    by_pid: dict[int, Program] = {}
    for event in run.events:
        if event["kind"] == "process":
            programs.append(Program(event, by_pid.get(event["parent"])))
            by_pid[event["pid"]] = programs[-1]
        elif event["kind"] == "forked" and event["parent"] in by_pid:
            by_pid[event["pid"]] = by_pid[event["parent"]]
        program = by_pid.get(event.get("pid", 0))
        while program:
            program.events.append(event)
            program = program.parent
    return programs


def _suspicion(program: Program, programs: list[Program], run: Run) -> tuple[bool, ...]:
    pid = program.start["pid"]
    apart = {id(event) for other in programs if other.parent is program for event in other.events}
    events = [event for event in program.events if id(event) not in apart]
    sources = [event for event in events if event["kind"] == "source"]
    computes = any(event["name"] in FRAMEWORKS for event in sources)
    own_code = any(not program.is_installed(event["path"]) for event in sources)
    helper = program.parent is not None and not (computes or own_code)
    raised = any(event["kind"] == "exception" and not str(event.get("type")).endswith(_RELAYED) for event in events)
    died = not any(event["kind"] == "finished" and event["pid"] == pid for event in events)
    failed = run.status != 0 or run.timed_out
    is_file = bool(program.line.target) and program.line.target[0] != "-c" and os.sep not in program.line.target[0][-1:]
    return not helper, failed and raised, failed and died, computes, is_file
