"""Records the statements that ran and the values that expressions had. `launch/trace.py` reads the events.

Options: `paths`, the files to watch; `contents`, to record what arrays hold;
`focus`, the [path, line] of statements whose ambient state is wanted; `crashes`, to write everything at once;
`operations`, to note each call into JAX; `totals`, to add up the arrays that each call returns.
"""

import ast
import builtins
import threading
from collections.abc import Mapping
from typing import Any

from .. import hooks
from ..tracing import arrays, instrument
from ..tracing.ambient import Ambient
from ..tracing.boundary import Boundary
from ..tracing.describe import SCALARS, Describer

DESCRIBED = 8  # the first evaluations of an expression; enough for a history that recompiles or leaves state behind
HOT = 200  # calls, after which a function that is not on the failing stack is no longer watched
CONTENTS_BYTES = 16 << 20  # all recorded arrays together


class _Site:
    __slots__ = ("calls", "count", "first", "focused", "kind", "last", "place", "traced", "varies")

    def __init__(self, place: list[Any], focused: bool) -> None:
        self.place, self.focused = place, focused
        self.count = self.calls = 0
        self.first: list[str] = []
        self.last: Any = None
        self.kind = ""
        self.traced = self.varies = False


class _Recorder:
    def __init__(self, options: Mapping[str, Any]) -> None:
        self.crashes = options.get("crashes", False)
        self.focus = [tuple(place) for place in options.get("focus", ())]
        self.describer = Describer()
        self.contents_left = CONTENTS_BYTES if options.get("contents") else 0
        self.ambient = Ambient()
        self.totals: list[tuple[int, int, float]] | None = [] if options.get("totals") else None
        self.sites: list[_Site] = []
        self.unwritten: set[int] = set()
        self.busy = threading.local()

    def new_site(self, path: str, kind: str, node: ast.AST) -> int:
        at = vars(node)
        place = [path, kind, at["lineno"], at["col_offset"], at["end_lineno"], at["end_col_offset"]]
        last = at["end_lineno"] if kind == "function" else at["lineno"]
        self.sites.append(_Site(place, any(home == path and at["lineno"] <= line <= last for home, line in self.focus)))
        return len(self.sites) - 1

    def is_hot(self, index: int) -> bool:
        site = self.sites[index]
        site.calls += 1
        return site.calls > HOT and not site.focused

    def ran(self, index: int) -> None:
        site = self.sites[index]
        site.count += 1
        if site.count <= DESCRIBED:
            if site.focused:
                hooks.emit("ambient", place=site.place, **self.ambient.now())
            self.changed(index)

    def made(self, index: int, value: Any) -> Any:
        if self.sites[index].count < DESCRIBED:
            self.describer.note_maker(value, index)
            self.add_up(index, value)
        return self.value(index, value)

    def add_up(self, index: int, value: Any) -> None:
        if self.totals is None or getattr(self.busy, "describing", False):
            return
        self.busy.describing = True  # flattening a pytree may run the user's code
        try:
            total = arrays.total(value)
        finally:
            self.busy.describing = False
        if total is not None:
            self.totals.append((index, self.sites[index].count, total))

    def value(self, index: int, value: Any) -> Any:
        site = self.sites[index]
        if getattr(self.busy, "describing", False):  # looking at an object may run the user's properties
            return value
        site.count += 1
        if site.count <= DESCRIBED:
            site.first.append(self.describe(site, value))
            self.changed(index)
        else:
            if not site.varies and type(value) in SCALARS:
                site.varies = repr(value) != site.first[0]
            site.last = value
        return value

    def describe(self, site: _Site, value: Any) -> str:
        self.busy.describing = True
        self.describer.with_contents = self.contents_left > 0
        try:
            source, traced = self.describer.describe(value)
        finally:
            self.busy.describing = False
        self.contents_left -= len(source)
        site.traced, site.kind = traced, type(value).__name__
        return source

    def changed(self, index: int) -> None:
        self.unwritten.add(index)
        if self.crashes:
            self.write()

    def write(self) -> None:
        rows = []
        indices, self.unwritten = self.unwritten, set()
        for index in sorted(indices):
            site = self.sites[index]
            later = [self.describe(site, site.last)] if site.first and site.count > DESCRIBED else []
            rows.append([index, site.place, site.count, site.first + later, site.varies, site.traced, site.kind])
        hooks.emit("sites", rows=rows)

    def finish(self) -> None:
        self.unwritten.update(index for index, site in enumerate(self.sites) if site.count > DESCRIBED)
        self.write()
        if self.totals:
            hooks.emit("totals", rows=self.totals)


def install(options: Mapping[str, Any]) -> None:
    recorder = _Recorder(options)
    vars(builtins).update(
        {
            instrument.VALUE: recorder.value,
            instrument.MADE: recorder.made,
            instrument.RAN: recorder.ran,
            instrument.IS_HOT: recorder.is_hot,
        }
    )
    instrument.instrument_on_compile(set(options["paths"]), recorder.new_site)
    Boundary(recorder.describer, options.get("operations", False))
    hooks.on_exception(lambda error: recorder.write())  # a child process may end without finishing
    hooks.at_finish(recorder.finish)
