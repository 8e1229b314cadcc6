"""The configs that may be run. Settings that a constraint or a strategy ties together form a block."""

import bisect
import itertools
import math
import random
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass

from hypothesis import strategies as st

from minrepro.errors import UsageError
from minrepro.fuzzing.constraints import Constraint
from minrepro.fuzzing.draws import draw
from minrepro.fuzzing.spec import Spec
from minrepro.fuzzing.values import LONGEST_LISTED_RANGE, Range, Value, Values, as_value
from minrepro.launch.arguments import as_number

#: A value for each dimension of a space, in order.
Config = tuple[Value, ...]
Row = tuple[Value, ...]

DRAWS_PER_SETTING = 60  # from a range or a strategy; about as many as a default run can try
DRAWS_PER_STRATEGY = 1000  # of whole configs; enough to hold nearly every pair that the strategy can make
MOST_COMBINATIONS = 100_000  # tested against constraints, in about a second; a larger block is sampled
RANGE_PARTS = 3  # between its two ends; for pair coverage, the values in one part count as one


@dataclass(frozen=True)
class Dimension:
    """One setting. With `bounds`, its values are too many to try each, and are told apart by the part they lie in."""

    name: str
    values: tuple[Value, ...]
    range: Range | None = None
    bounds: tuple[float, ...] = ()

    def level(self, value: Value) -> Value | int:
        number = as_number(value) if self.bounds else None
        return value if number is None else bisect.bisect_left(self.bounds, number) + (number >= self.bounds[-1])

    def admits(self, value: Value) -> bool:
        number = as_number(value)
        return value in self.values or bool(
            self.range and number is not None and self.range[0] <= number <= self.range[1]
        )


@dataclass(frozen=True)
class Block:
    """`places` are indexes into a config, and each row has a value for each of them."""

    places: tuple[int, ...]
    rows: tuple[Row, ...]

    def row_of(self, config: Config) -> Row:
        return tuple(config[place] for place in self.places)

    def put(self, row: Row, config: Config) -> Config:
        values = list(config)
        for place, value in zip(self.places, row, strict=True):
            values[place] = value
        return tuple(values)


class Space:
    """`size` is None where the space is sampled, and so can't be counted."""

    def __init__(self, spec: Spec, seed: int) -> None:
        self.seed = seed
        drawn = _drawn_together(spec, seed)
        joint = {name: _from_samples(name, (row.get(name) for row in drawn)) for row in drawn for name in row}
        if both := next((name for name in joint if name in spec.vary), None):
            raise UsageError(f"{both} is varied twice: by the strategy, and by name. Leave one out.")
        stated = (_dimension(name, values, seed + at) for at, (name, values) in enumerate(spec.vary.items()))
        self.dimensions = (*joint.values(), *stated)
        self.names = [dimension.name for dimension in self.dimensions]
        self.constraints = [Constraint(text, self.names) for text in spec.constraints]
        self._sampled = spec.strategy is not None or not all(isinstance(v, tuple) for v in spec.vary.values())
        self._joint = tuple(dict.fromkeys(tuple(row.get(name) for name in joint) for row in drawn))
        self._joint_places = tuple(range(len(joint)))
        self.blocks = [self._block(places) for places in self._linked()]
        self.size = None if self._sampled else math.prod(len(block.rows) for block in self.blocks)

    def named(self, config: Config) -> dict[str, Value]:
        return dict(zip(self.names, config, strict=True))

    def admits(self, config: Config) -> bool:
        if self._joint and config[: len(self._joint_places)] not in self._joint:
            return False
        within = all(dimension.admits(value) for dimension, value in zip(self.dimensions, config, strict=True))
        return within and all(constraint.holds(self.named(config)) for constraint in self.constraints)

    def assembled(self, rows: Iterable[Row]) -> Config:
        config: Config = (None,) * len(self.dimensions)
        for block, row in zip(self.blocks, rows, strict=True):
            config = block.put(row, config)
        return config

    def every_config(self) -> Iterator[Config]:
        return map(self.assembled, itertools.product(*(block.rows for block in self.blocks)))

    def strategy(self) -> st.SearchStrategy[Config]:
        return st.tuples(*(st.sampled_from(block.rows) for block in self.blocks)).map(self.assembled)

    def nearest(self, wanted: Sequence[Value]) -> Config:
        """The config of the space that differs least from values that may lie outside it."""
        return self.assembled(
            min(block.rows, key=lambda row: distance(row, block.row_of(tuple(wanted)))) for block in self.blocks
        )

    def apart(self, one: Config, other: Config) -> tuple[int, float]:
        """In how many settings two configs differ, and then by how much in those that are numbers."""
        numbers = [(as_number(a), as_number(b)) for a, b in zip(one, other, strict=True) if a != b]
        return len(numbers), sum(abs(a - b) for a, b in numbers if a is not None and b is not None)

    def _linked(self) -> list[tuple[int, ...]]:
        groups = [{place} for place in range(len(self.dimensions))]
        ties = [{self.names.index(name) for name in constraint.names} for constraint in self.constraints]
        for tie in filter(None, [set(self._joint_places), *ties]):
            groups = [group for group in groups if not group & tie] + [set().union(*(g for g in groups if g & tie))]
        return sorted(tuple(sorted(group)) for group in groups)

    def _block(self, places: tuple[int, ...]) -> Block:
        names = [self.names[place] for place in places]
        constraints = [constraint for constraint in self.constraints if constraint.names[0] in names]
        factors: list[Sequence[Row]] = [self._joint] if places[0] in self._joint_places else []
        factors += [
            [(value,) for value in _candidates(self.dimensions[place], bool(constraints))]
            for place in places
            if place not in self._joint_places
        ]
        complete = math.prod(map(len, factors)) <= MOST_COMBINATIONS
        self._sampled |= not complete
        rows = (sum(parts, ()) for parts in (itertools.product(*factors) if complete else _sample(factors, self.seed)))
        valid = [row for row in rows if all(c.holds(dict(zip(names, row, strict=True))) for c in constraints)]
        if not valid:
            texts = " and ".join(f"`{constraint.text}`" for constraint in constraints)
            among = "" if complete else f" among {MOST_COMBINATIONS:,} that were sampled"
            raise UsageError(
                f"The space is contradictory: no combination of {', '.join(names)}{among} satisfies {texts}. "
                "Change the values, or loosen a constraint."
            )
        return Block(places, tuple(dict.fromkeys(valid)))


def distance(one: Sequence[Value], other: Sequence[Value]) -> int:
    return sum(a != b for a, b in zip(one, other, strict=True))


def _drawn_together(spec: Spec, seed: int) -> list[dict[str, Value]]:
    if spec.strategy is None:
        return []
    rows = []
    for example in draw(spec.strategy, DRAWS_PER_STRATEGY, seed):
        if not isinstance(example, Mapping):
            raise UsageError(f"The strategy must draw dicts from the names of settings to values; it drew {example!r}.")
        rows.append({str(name): as_value(value) for name, value in example.items()})
    if not any(rows):
        raise UsageError("The space is empty: the strategy draws no setting.")
    return rows


def _dimension(name: str, values: Values, seed: int) -> Dimension:
    if isinstance(values, st.SearchStrategy):
        return _from_samples(name, map(as_value, draw(values, DRAWS_PER_SETTING, seed)))
    if not isinstance(values, Range):
        return _from_samples(name, values) if len(values) > DRAWS_PER_SETTING else Dimension(name, values)
    low, high = values
    # Hypothesis favours edges and small numbers, so each part's middle is added.
    middles = [values.rounded(low + (high - low) * (part + 0.5) / RANGE_PARTS) for part in range(RANGE_PARTS)]
    ends = list(values) if values.is_whole else [float(low), float(high)]
    numbers = [*ends, *middles, *draw(values.strategy(), DRAWS_PER_SETTING, seed)]
    bounds = (*(low + (high - low) * part / RANGE_PARTS for part in range(RANGE_PARTS)), high)
    return Dimension(name, tuple(dict.fromkeys(map(str, numbers))), values, bounds)


def _from_samples(name: str, samples: Iterable[Value]) -> Dimension:
    values = tuple(dict.fromkeys(samples))
    numbers = sorted(number for number in map(as_number, values) if number is not None)
    if len(numbers) <= LONGEST_LISTED_RANGE:
        return Dimension(name, values)
    bounds = (*(numbers[len(numbers) * part // RANGE_PARTS] for part in range(RANGE_PARTS)), numbers[-1])
    return Dimension(name, values, bounds=bounds)


def _candidates(dimension: Dimension, constrained: bool) -> Sequence[Value]:
    """A constraint may hold for a few integers of a range, and those must not be missed."""
    span = dimension.range
    if constrained and span and span.is_whole and span.high - span.low < MOST_COMBINATIONS:
        return [str(number) for number in range(int(span.low), int(span.high) + 1)]
    return dimension.values


def _sample(factors: Sequence[Sequence[Row]], seed: int) -> Iterator[list[Row]]:
    """Some samples keep most first values: of many parallelism degrees, nearly all must be 1."""
    chance = random.Random(seed)
    for _ in range(MOST_COMBINATIONS):
        spread = chance.random() * 2
        yield [chance.choice(factor) if chance.random() < spread else factor[0] for factor in factors]
