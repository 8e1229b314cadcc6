"""Runs configs in rounds, groups their outcomes, and finds the condition of each group."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field

from minrepro.fuzzing.condition import Clause, holds
from minrepro.fuzzing.diagnose import diagnose
from minrepro.fuzzing.outcome import Outcome
from minrepro.fuzzing.plan import Plan
from minrepro.fuzzing.space import Config, Space, distance

#: Yields an outcome for each config, in order.
RunAll = Callable[[Sequence[Config]], Iterable[Outcome]]

ROUND = 8  # configs chosen before their outcomes are known; fixed, so that --jobs doesn't change the findings
MOST_STUDIES = 5  # a failure that needs more is flaky, or has a condition that a list of values can't state
COSTLY_REFUSAL = 0.3  # of all runs; finding out what a script refuses costs runs too, and pays only past this


@dataclass(eq=False)
class Group:
    """The configs that ended alike."""

    outcome: Outcome
    first_run: int
    configs: list[Config] = field(default_factory=list)
    clauses: list[Clause] = field(default_factory=list)
    studied: list[Config] = field(default_factory=list)


class Campaign:
    """`usual` is the config nearest to the user's own command. No config runs twice."""

    def __init__(self, space: Space, usual: Config, run_all: RunAll, after_run: Callable[[], None]) -> None:
        self.space = space
        self.plan = Plan(space)
        self.history: dict[Config, Group] = {}
        self.groups: list[Group] = []
        self._usual = usual
        self._run_all = run_all
        self._after_run = after_run

    def of(self, result: str) -> list[Group]:
        return [group for group in self.groups if group.outcome.result == result]

    def count(self, result: str) -> int:
        return sum(len(group.configs) for group in self.of(result))

    def run(self, configs: Sequence[Config]) -> list[Group]:
        new = [config for config in dict.fromkeys(configs) if config not in self.history]
        for config, outcome in zip(new, self._run_all(new), strict=True):
            group = next((group for group in self.groups if group.outcome.is_like(outcome)), None)
            if group is None:
                self.groups.append(group := Group(outcome, len(self.history) + 1))
            group.configs.append(config)
            self.history[config] = group
            self.plan.record(config, accepted=outcome.result != "rejected", passed=outcome.result == "passed")
            self._after_run()
        return [self.history[config] for config in configs]

    def explore(self, limit: int, slots: int, go_on: Callable[[], bool]) -> None:
        """Until `limit` configs have run. Finding a failure's condition may take more."""
        whole = self.space.size is not None and self.space.size <= limit
        while len(self.history) < limit and go_on():
            self._study(self.of("failed"))
            if not whole and self.count("passed") and len(self.history) < limit / 2:
                costly = COSTLY_REFUSAL * max(len(self.history), ROUND)
                self._study([group for group in self.of("rejected") if len(group.configs) > costly])
            taken = set(self.history)
            chosen: list[Config] = []
            while len(chosen) < min(max(ROUND, slots), limit - len(self.history)):
                # What is known to fail or to be refused would only hide what else its config holds.
                config = self.plan.next(taken, lambda config: not whole and self._is_foreseen(config))
                if config is None:
                    break
                chosen.append(config)
                taken.add(config)
            if not chosen:
                break
            self.run(chosen)
        if len(self.history) == self.space.size:  # with every outcome known, a fresh look costs no run
            for group in self.of("failed"):
                group.clauses, group.studied = [], []
        while self._study(self.of("failed")):
            pass

    def passing_near(self, config: Config) -> list[Config]:
        """All that passed, the nearest first."""
        return sorted(self._passed(), key=lambda other: self.space.apart(other, config))

    def example(self, group: Group) -> Config:
        """One step from a config that passes if there is such a one, and as near the user's command as can be."""
        passed = self._passed()

        def rank(config: Config) -> tuple[bool, tuple[int, float]]:
            return all(distance(other, config) > 1 for other in passed), self.space.apart(config, self._usual)

        return min(group.configs, key=rank)

    def exceptions(self, group: Group) -> int:
        """How many configs met the group's condition and passed all the same."""
        return sum(any(holds(clause, config) for clause in group.clauses) for config in self._passed())

    def _passed(self) -> list[Config]:
        return [config for group in self.of("passed") for config in group.configs]

    def _is_foreseen(self, config: Config) -> bool:
        return any(clause and holds(clause, config) for group in self.groups for clause in group.clauses)

    def _study(self, groups: Sequence[Group]) -> bool:
        """Whether there was a config left to explain."""
        studied = False
        for group in (group for group in groups if len(group.studied) < MOST_STUDIES):
            if len(group.studied) < MOST_STUDIES - 1:  # time is left to replace a clause that has proved too wide
                passed = self._passed()
                group.clauses = [c for c in group.clauses if not any(holds(c, config) for config in passed)]
            unexplained = [c for c in group.configs if not any(holds(clause, c) for clause in group.clauses)]
            if unexplained := [config for config in unexplained if config not in group.studied]:
                self._explain(group, min(unexplained, key=lambda config: distance(config, self._usual)))
                studied = True
        return studied

    def _explain(self, group: Group, config: Config) -> None:
        def test(configs: Sequence[Config]) -> list[bool | None]:
            ends = self.run(configs)
            return [True if end is group else False if end.outcome.result == "passed" else None for end in ends]

        group.clauses.append(diagnose(self.space, config, self._usual, test, self._passed))
        group.studied.append(config)
