"""Chooses the next config: one that Hypothesis drew, changed so as to hold pairs of values that have not run yet."""

import itertools
import random
from collections import Counter
from collections.abc import Callable, Container, Iterator

from minrepro.fuzzing.draws import draw
from minrepro.fuzzing.space import Block, Config, Space
from minrepro.fuzzing.values import Value

Level = tuple[int, Value | int]
Pair = tuple[Level, Level]

STARTS = 4  # drawn configs that are improved for each choice; more hardly raises the coverage per run
ROWS_TRIED = 24  # of a block, for each start
DRAWS_AT_ONCE = 100
# What a pair that has never passed is worth, by the times that it has run. Another failure may have hidden it, but
# the more often that happens, the likelier it is to be that failure's cause.
WORTH_BY_TRIES = (1.0, 0.8, 0.1, -1.0)
FRUITLESS_DRAWS = 1000  # in a row, after which the space counts as used up
MOST_ENUMERATED = 100_000


class Plan:
    """The same seed, and the same outcomes, give the same configs."""

    def __init__(self, space: Space) -> None:
        self._space = space
        self._chance = random.Random(space.seed)
        self._drawn = self._draws()
        self._rest = space.every_config()
        self._pairs = _possible_pairs(space)
        self._reached: set[Pair] = set()
        self._cleared: set[Pair] = set()
        self._tries: Counter[Pair] = Counter()
        self._worth = dict.fromkeys(self._pairs, WORTH_BY_TRIES[0])

    @property
    def coverage(self) -> tuple[int, int]:
        """How many pairs have been in a run that the script accepted, and how many there are."""
        return len(self._reached), len(self._pairs)

    def record(self, config: Config, *, accepted: bool, passed: bool) -> None:
        for pair in self._pairs_in(config):
            self._reached.update([pair] if accepted else [])
            self._cleared.update([pair] if passed else [])
            self._tries[pair] = min(self._tries[pair] + 1, len(WORTH_BY_TRIES) - 1)
            self._worth[pair] = 0.0 if pair in self._cleared else WORTH_BY_TRIES[self._tries[pair]]

    def next(self, done: Container[Config], avoid: Callable[[Config], bool]) -> Config | None:
        """One that is not `done`. Until it is recorded, its pairs are taken to be covered."""

        def is_new(config: Config) -> bool:
            return config not in done and not avoid(config)

        wanted = [pair for pair, worth in self._worth.items() if worth > 0]
        starts = [self._holding(self._chance.choice(wanted)) for _ in range(STARTS)] if wanted else []
        improved = [config for start in starts if is_new(config := self._improved(start, is_new))]
        chosen = max(improved, key=self._gain) if improved else None
        if chosen is None or self._gain(chosen) <= 0:
            chosen = next(filter(is_new, itertools.islice(self._drawn, self._patience())), None)
        if chosen is None:
            chosen = next(filter(is_new, itertools.islice(self._rest, MOST_ENUMERATED)), None)
        if chosen is not None:
            self._worth.update({pair: min(self._worth[pair], 0.0) for pair in self._pairs_in(chosen)})
        return chosen

    def _patience(self) -> int:
        size = self._space.size
        return FRUITLESS_DRAWS if size is None or size > MOST_ENUMERATED else STARTS * STARTS

    def _draws(self) -> Iterator[Config]:
        for batch in itertools.count():
            yield from draw(self._space.strategy(), DRAWS_AT_ONCE, self._space.seed * DRAWS_AT_ONCE + batch)

    def _holding(self, pair: Pair) -> Config:
        config, levels = next(self._drawn), dict(pair)
        dimensions = self._space.dimensions
        for block in self._space.blocks:
            asked = [(at, place) for at, place in enumerate(block.places) if place in levels]
            if asked:
                rows = [row for row in block.rows if all(dimensions[p].level(row[at]) == levels[p] for at, p in asked)]
                config = block.put(self._chance.choice(rows), config)
        return config

    def _improved(self, config: Config, is_new: Callable[[Config], bool]) -> Config:
        for block in self._chance.sample(self._space.blocks, len(self._space.blocks)):
            rows = self._chance.sample(block.rows, min(len(block.rows), ROWS_TRIED))
            variants = [config, *(block.put(row, config) for row in rows)]
            config = max(variants, key=lambda variant: (is_new(variant), self._gain_in(block, variant)))
        return config

    def _levels(self, config: Config) -> list[Level]:
        return [
            (place, d.level(value)) for place, (d, value) in enumerate(zip(self._space.dimensions, config, strict=True))
        ]

    def _pairs_in(self, config: Config) -> list[Pair]:
        return [pair for pair in _pairs_of(self._levels(config)) if pair in self._worth]

    def _gain(self, config: Config) -> float:
        return sum(self._worth[pair] for pair in self._pairs_in(config))

    def _gain_in(self, block: Block, config: Config) -> float:
        levels = self._levels(config)
        return sum(
            self._worth.get((levels[place], other) if place <= other[0] else (other, levels[place]), 0.0)
            for place in block.places
            for other in levels
        )


def _pairs_of(levels: list[Level]) -> Iterator[Pair]:
    """A space of one setting has its values as pairs."""
    return itertools.combinations(levels * 2 if len(levels) == 1 else levels, 2)


def _possible_pairs(space: Space) -> list[Pair]:
    """In a fixed order, so that a seed means the same in every process."""
    pairs: dict[Pair, None] = {}
    by_block = []
    for block in space.blocks:
        rows = dict.fromkeys(
            tuple((place, space.dimensions[place].level(value)) for place, value in zip(block.places, row, strict=True))
            for row in block.rows
        )
        if len(block.places) > 1 or len(space.dimensions) == 1:
            pairs.update(dict.fromkeys(pair for row in rows for pair in _pairs_of(list(row))))
        by_block.append(list(dict.fromkeys(level for row in rows for level in row)))
    for some, others in itertools.combinations(by_block, 2):
        pairs.update(dict.fromkeys((a, b) if a[0] < b[0] else (b, a) for a in some for b in others))
    return list(pairs)
