"""Finds which settings a failure needs, by changing them around one config that has it."""

import itertools
from collections.abc import Callable, Collection, Sequence

from minrepro.fuzzing.condition import Clause, Term, holds, in_order
from minrepro.fuzzing.space import Block, Config, Row, Space, distance
from minrepro.launch.arguments import as_number

#: For each config: True if it has the failure, False if it passes, None if something else ended it first.
Test = Callable[[Sequence[Config]], list[bool | None]]

MOST_ALTERNATIVES = 16  # rows of a block that are tried, once it is known to matter
INTEGER_BISECTIONS = 20  # finds the exact threshold in a range of a million
FLOAT_BISECTIONS = 5


def diagnose(space: Space, failing: Config, usual: Config, test: Test, passed: Callable[[], list[Config]]) -> Clause:
    """The settings that matter are tried with all others as in `usual`, if it still fails then."""
    changed, suspects = _suspects(space, failing, test)
    plain = usual
    for block in suspects:
        plain = block.put(block.row_of(changed), plain)
    example = plain if test([plain]) == [True] else failing
    while True:
        clause = _clause(space, suspects, example, test)
        # Settings that were changed together may each have made up for the other.
        against = [config for config in passed() if holds(clause, config)]
        if not against:
            return clause
        moved, missed = _last_step(space, example, min(against, key=lambda config: distance(config, example)), test)
        if missed is None or missed in suspects:
            return clause
        example, suspects = moved, [*suspects, missed]


def _clause(space: Space, suspects: list[Block], example: Config, test: Test) -> Clause:
    trials = [(block, _around(space, block, example, test)) for block in suspects]
    # Another failure may only have come first. It counts against a value only where nothing is seen to pass.
    clear = (False,) if any(False in results.values() for _, results in trials) else (False, None)
    terms = [term for block, results in trials for term in _terms(space, block, results, clear)]
    return tuple(sorted(terms, key=lambda term: term.place))


def _last_step(space: Space, failing: Config, passing: Config, test: Test) -> tuple[Config, Block | None]:
    """Walks from one config toward the other. The last that fails, and the block whose change makes it pass."""
    for block in space.blocks:
        step = block.put(block.row_of(passing), failing)
        (result,) = test([step])
        if result is False:
            return failing, block
        failing = step if result else failing
    return failing, None


def _suspects(space: Space, failing: Config, test: Test) -> tuple[Config, list[Block]]:
    """Changes many blocks at once, and halves when the failure goes. Each change that keeps it is adopted."""
    alternatives = {block: _alternatives(space, block, failing) for block in space.blocks}
    suspects: list[Block] = []
    current = failing

    def change(blocks: list[Block], round: int) -> None:
        nonlocal current
        changed = current
        for block in blocks:
            changed = block.put(alternatives[block][round], changed)
        if not blocks or test([changed]) == [True]:
            current = changed
        elif len(blocks) == 1:
            suspects.append(blocks[0])
        else:
            change(blocks[: len(blocks) // 2], round)
            change(blocks[len(blocks) // 2 :], round)

    for round in range(MOST_ALTERNATIVES):
        open_blocks = [block for block in space.blocks if block not in suspects and round < len(alternatives[block])]
        change(open_blocks, round)
    return current, suspects


def _alternatives(space: Space, block: Block, config: Config) -> list[Row]:
    """Near rows first, one for each combination of levels."""
    own = block.row_of(config)

    def levels(row: Row) -> tuple[object, ...]:
        return tuple(space.dimensions[place].level(value) for place, value in zip(block.places, row, strict=True))

    by_levels = {levels(own): own}
    for row in sorted(block.rows, key=lambda row: distance(row, own)):
        by_levels.setdefault(levels(row), row)
    return list(by_levels.values())[1 : 1 + MOST_ALTERNATIVES * len(block.places)]


def _around(space: Space, block: Block, example: Config, test: Test) -> dict[Row, bool | None]:
    rows = [block.row_of(example), *_alternatives(space, block, example)]
    results = dict(zip(rows, test([block.put(row, example) for row in rows]), strict=True))
    dimension = space.dimensions[block.places[0]]
    if len(block.places) > 1 or dimension.range is None:
        return results
    tried = in_order(dimension, frozenset(row[0] for row in rows))
    for low, high in itertools.pairwise(tried):
        if {results[low,], results[high,]} != {True, False}:
            continue
        for _ in range(INTEGER_BISECTIONS if dimension.range.is_whole else FLOAT_BISECTIONS):
            middle = str(dimension.range.rounded(((as_number(low) or 0) + (as_number(high) or 0)) / 2))
            config = block.put((middle,), example)
            if (middle,) in results or not space.admits(config):
                break
            results[middle,] = test([config])[0]
            if results[middle,] is None:
                break
            low, high = (middle, high) if results[middle,] == results[low,] else (low, middle)
    return results


def _terms(space: Space, block: Block, results: dict[Row, bool | None], clear: Collection[bool | None]) -> list[Term]:
    """As few of the block's settings as tell its failing rows from the others."""
    failing = [row for row, result in results.items() if result]
    passing = [row for row, result in results.items() if result in clear]
    terms = []
    while passing:
        excluded = {
            at: [row for row in passing if all(row[at] != other[at] for other in failing)]
            for at in range(len(block.places))
        }
        at = max(excluded, key=lambda at: len(excluded[at]))
        if not excluded[at]:
            # The failing rows are no product of sets of values. Those nearest the example make one clause.
            return _terms(space, block, {row: results[row] for row in results if row != failing[-1]}, clear)
        place = block.places[at]
        values = (frozenset(row[at] for row in rows) for rows in (failing, excluded[at]))
        terms.append(Term(place, space.dimensions[place], *values))
        passing = [row for row in passing if row not in excluded[at]]
    return terms
