"""Tries the edits of one pass, in groups and in parallel, and keeps those that hold.

Verdicts are taken in the order in which candidates were made, never in the order in which they finish, so the same
input gives the same result.
"""

from collections import deque
from collections.abc import Callable, Hashable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from typing import NamedTuple, Protocol

from minrepro.launch.edit import Edit, Proposal
from minrepro.launch.launch import Launch
from minrepro.search.oracle import Accepted
from minrepro.search.size import is_smaller, tokens_of

STALE = 0.6  # a refusal is forgotten once the launch is down to this share of the size that it had then
FEW = 3  # a group of so few edits is tried one by one, not in halves


class Gate(Protocol):
    def accept(self, launch: Launch) -> Accepted | None: ...


@dataclass(frozen=True)
class Step:
    """One pass, as the search sees it.

    If its edits are `likely` to hold they are tried all at once, then in halves; otherwise one by one, and in larger
    groups as long as those hold. It is left after `patience` refusals in a row, and goes on from there next time.
    """

    name: Hashable
    propose: Callable[[Launch], Proposal]
    likely: bool = False
    admits: Callable[[Launch, Launch], bool] = is_smaller
    patience: int | None = None
    once: bool = False  # ends with the first edit that holds


class _Flight(NamedTuple):
    keys: list[Hashable]
    base: Launch
    verdict: Future[Accepted | None]


class Search:
    def __init__(
        self, launch: Launch, gate: Gate, slots: Callable[[], int], on_accept: Callable[[Accepted], None]
    ) -> None:
        self.best = launch
        self.gate, self.slots, self.on_accept = gate, slots, on_accept
        self.refused: dict[tuple[Hashable, Hashable], int] = {}
        self.is_unfinished = False  # whether a pass ran out of patience

    def offer(self, launch: Launch | None) -> bool:
        """Take this launch if it holds, whatever its size."""
        accepted = self.gate.accept(launch) if launch else None
        if accepted:
            self.take(accepted)
        return accepted is not None

    def take(self, accepted: Accepted) -> None:
        self.best = accepted.launch
        self.on_accept(accepted)

    def sweep(self, step: Step) -> bool:
        """Whether any edit held."""
        before = self.best
        with ThreadPoolExecutor(self.slots()) as threads:
            _Sweep(self, step, threads).run()
        return self.best is not before


class _Sweep:
    def __init__(self, search: Search, step: Step, threads: ThreadPoolExecutor) -> None:
        self.search, self.step, self.threads = search, step, threads
        self.flying: deque[_Flight] = deque()
        self.waiting: deque[list[Hashable]] = deque()
        self.winners: list[Hashable] = []
        self.group_size = 1
        self.refusals = 0
        self.taken: set[Hashable] = set()
        self.propose()

    def propose(self) -> None:
        self.proposal = self.step.propose(self.search.best)
        self.tokens = tokens_of(self.search.best)
        refused = self.search.refused
        offered = (
            e for e in self.proposal.edits if refused.get((self.step.name, e.key), 1 << 62) * STALE > self.tokens
        )
        self.open: dict[Hashable, Edit] = {}
        for edit in offered:
            if edit.key not in self.taken:
                self.open.setdefault(edit.key, edit)

    def run(self) -> None:
        while True:
            # Runs that began before the last step are heard out first, so that their winners are retested as one.
            is_current = all(flight.base is self.search.best for flight in self.flying)
            while is_current and len(self.flying) < self.search.slots() and (edits := self.next_group()):
                self.start(edits)
            if not self.flying:
                return
            flight = self.flying.popleft()
            accepted = flight.verdict.result()
            if accepted is None:
                self.refusals += len(flight.keys) == 1
                self.group_size = 1
                self.split(flight.keys)
            elif flight.base is self.search.best:
                self.search.take(accepted)
                if self.step.once:
                    return
                self.refusals = 0
                self.group_size *= 2
                self.taken.update(flight.keys if self.step.admits is not is_smaller else ())
                self.propose()
            else:  # it held beside another winner, and must be seen to hold together with it
                self.winners += flight.keys

    def next_group(self) -> list[Edit]:
        if self.winners:
            self.waiting.appendleft(self.winners)
            self.winners = []
        while self.waiting:
            edits = [self.open[key] for key in self.waiting.popleft() if key in self.open]
            if edits:
                return self.proposal.combine(edits, len(edits))
        busy = {key for flight in self.flying for key in flight.keys}
        fresh = [edit for key, edit in self.open.items() if key not in busy]
        if fresh and self.step.patience is not None and self.refusals >= self.step.patience:
            self.search.is_unfinished = True
            return []
        if not self.step.likely:
            return self.proposal.combine(fresh, self.group_size)
        return [] if self.flying else self.proposal.combine(fresh, len(fresh))

    def start(self, edits: Sequence[Edit]) -> None:
        best, keys = self.search.best, [edit.key for edit in edits]
        candidate = self.proposal.apply(edits)
        if candidate is None or not self.step.admits(candidate, best):
            self.split(keys)
        else:
            self.flying.append(_Flight(keys, best, self.threads.submit(self.search.gate.accept, candidate)))

    def split(self, keys: list[Hashable]) -> None:
        if len(keys) == 1:
            self.search.refused[self.step.name, keys[0]] = self.tokens
            self.open.pop(keys[0], None)
            return
        half = len(keys) // 2
        self.waiting.extendleft(reversed([[key] for key in keys] if len(keys) <= FEW else [keys[:half], keys[half:]]))
