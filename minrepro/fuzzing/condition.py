"""When a failure happens, in terms of the settings that matter."""

from dataclasses import dataclass

from minrepro.fuzzing.space import Config, Dimension
from minrepro.fuzzing.values import Value, shown
from minrepro.launch.arguments import as_number


@dataclass(frozen=True)
class Term:
    """The values of one setting that were seen to fail and to pass, with the other terms holding."""

    place: int
    dimension: Dimension
    failing: frozenset[Value]
    passing: frozenset[Value]

    def holds(self, config: Config) -> bool:
        value = config[self.place]
        number, span = as_number(value), self._span()
        return value in self.failing or bool(span and number is not None and span[0] <= number <= span[1])

    def __str__(self) -> str:
        name = display_name(self.dimension.name)
        failing, passing = self._ordered(self.failing), self._ordered(self.passing)
        if len(failing) == 1:
            return f"{name} {failing[0]}" if self.failing <= {None, ""} else f"{name}={failing[0]}"
        if self._span():
            return self._interval(name, failing)
        if len(passing) == 1 and len(failing) + 1 == len(self.dimension.values):
            return f"{name}!={passing[0]}"
        return f"{name} in ({', '.join(failing)})"

    def _span(self) -> tuple[float, float] | None:
        """The lowest and the highest failing number, where all values are numbers and none between them passes."""
        failing, passing = _numbers(self.failing), _numbers(self.passing)
        if len(failing) < len(self.failing) or len(passing) < len(self.passing):
            return None
        low, high = min(failing), max(failing)
        return None if any(low < number < high for number in passing) else (low, high)

    def _interval(self, name: str, failing: list[str]) -> str:
        lowest = min(_numbers(self.failing))
        below = [value for value in self._ordered(self.passing) if float(value) < lowest]
        above = [value for value in self._ordered(self.passing) if float(value) > lowest]
        if below and above:
            return f"{failing[0]}<={name}<={failing[-1]}"
        # All but one end reads best as "more than that end".
        if below:
            return f"{name}>{below[0]}" if len(below) == 1 and not self.dimension.bounds else f"{name}>={failing[0]}"
        return f"{name}<{above[0]}" if len(above) == 1 and not self.dimension.bounds else f"{name}<={failing[-1]}"

    def _ordered(self, values: frozenset[Value]) -> list[str]:
        return [shown(value) for value in in_order(self.dimension, values)]


#: All of its terms hold. With none, the failure was in every config that was tried.
Clause = tuple[Term, ...]


def holds(clause: Clause, config: Config) -> bool:
    return all(term.holds(config) for term in clause)


def condition_text(clauses: list[Clause]) -> str:
    texts = list(dict.fromkeys(" and ".join(map(str, clause)) or "always" for clause in clauses))
    return " or ".join(f"({text})" if len(texts) > 1 and " and " in text else text for text in texts)


def display_name(name: str) -> str:
    return name.rpartition(":")[2].lstrip("-+")


def in_order(dimension: Dimension, values: frozenset[Value]) -> list[Value]:
    """Numbers by size, and others as the user listed them."""
    if len(_numbers(values)) == len(values):
        return sorted(values, key=lambda value: as_number(value) or 0)
    return [value for value in dimension.values if value in values]


def _numbers(values: frozenset[Value]) -> list[float]:
    return [number for number in map(as_number, values) if number is not None]
