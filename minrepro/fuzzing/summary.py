"""The report.json of a fuzz run."""

from collections import Counter
from collections.abc import Mapping

from minrepro.fuzzing.campaign import Campaign, Group
from minrepro.fuzzing.condition import condition_text, in_order
from minrepro.fuzzing.knobs import Knobs
from minrepro.fuzzing.space import Config, Dimension
from minrepro.fuzzing.values import Value, shown
from minrepro.launch.change import describe
from minrepro.launch.run import Json
from minrepro.report.command import command_line

RESULTS = ("passed", "failed", "rejected", "other")
NEARLY_ALL = 0.8  # of the configs; with so many rejected, the run says little about the script
MOST_REASONS = 20


def summarize(campaign: Campaign, knobs: Knobs, names: Mapping[Group, str]) -> dict[str, Json]:
    space = campaign.space
    covered, pairs = campaign.plan.coverage
    return {
        "findings": [_finding(campaign, knobs, group, name) for group, name in names.items()],
        "configs": {"run": len(campaign.history), **{result: campaign.count(result) for result in RESULTS}},
        "coverage": {
            "complete": space.size is not None and len(campaign.history) >= space.size,
            "pairs": pairs,
            "pairs_covered": covered,
        },
        "space": {
            "size": space.size,
            "vary": {dimension.name: _values(dimension) for dimension in space.dimensions},
            "constraints": [constraint.text for constraint in space.constraints],
        },
        "grid": _grid(campaign, names),
        "rejected": _reasons(campaign, "rejected"),
        "other": _reasons(campaign, "other"),
    }


def warnings(campaign: Campaign) -> list[str]:
    found = []
    total, rejected, other = len(campaign.history), campaign.count("rejected"), campaign.count("other")
    if rejected and rejected >= NEARLY_ALL * total:
        found.append(
            f"{'All' if rejected == total else 'Nearly all'} configs were rejected ({rejected} of {total}), so little "
            f"was tested. Narrow the space or add a constraint. "
            f"Most often: {_reasons(campaign, 'rejected')[0]['reason']}"
        )
    if other:
        found.append(
            f"{other} of {total} configs neither passed nor failed in the way that was asked for. "
            f"Most often: {_reasons(campaign, 'other')[0]['reason']}"
        )
    return found


def _finding(campaign: Campaign, knobs: Knobs, group: Group, name: str) -> dict[str, Json]:
    example = campaign.example(group)
    passing, control = knobs.cure(example, campaign.passing_near(example))
    return {
        "name": name,
        "summary": group.outcome.summary,
        "signature": group.outcome.facts,
        "condition": condition_text(group.clauses) or None,
        "when": [
            {term.dimension.name: in_order(term.dimension, term.failing) for term in clause} for clause in group.clauses
        ],
        "exceptions": campaign.exceptions(group),
        "configs": len(group.configs),
        "first_run": group.first_run,
        "config": campaign.space.named(example),
        "command": command_line(knobs.launch(example)),
        "nearest_passing": passing and campaign.space.named(passing),
        "passes_with": control and describe(control),
    }


def _values(dimension: Dimension) -> list[Value] | str:
    return f"{dimension.range.low}..{dimension.range.high}" if dimension.range else list(dimension.values)


def _reasons(campaign: Campaign, result: str) -> list[dict[str, Json]]:
    groups = sorted(campaign.of(result), key=lambda group: -len(group.configs))[:MOST_REASONS]
    return [
        {
            "reason": group.outcome.summary,
            "configs": len(group.configs),
            "config": campaign.space.named(group.configs[0]),
        }
        for group in groups
    ]


def _grid(campaign: Campaign, names: Mapping[Group, str]) -> dict[str, Json]:
    """Outcomes by the values of the settings that some finding needs. A space of one or two is shown whole."""
    dimensions = campaign.space.dimensions
    places = sorted({term.place for group in names for clause in group.clauses for term in clause})
    places = list(range(len(dimensions))) if len(dimensions) <= 2 else places
    labels = {place: _labels(campaign, place, names) for place in places}
    cells: dict[tuple[str, ...], Counter[str]] = {}
    for config in sorted(campaign.history, key=lambda config: _position(config, labels)):
        group = campaign.history[config]
        values = tuple(labels[place][config[place]] for place in places)
        cells.setdefault(values, Counter())[names.get(group, group.outcome.result)] += 1
    return {
        "settings": {dimensions[place].name: list(dict.fromkeys(labels[place].values())) for place in places},
        "cells": [{"values": list(values), "outcomes": dict(counts)} for values, counts in cells.items() if values],
    }


def _labels(campaign: Campaign, place: int, names: Mapping[Group, str]) -> dict[Value, str]:
    """In order. The values of a wide range are joined into stretches that no condition tells apart."""
    dimension = campaign.space.dimensions[place]
    configs = {config[place]: config for config in campaign.history}
    values = in_order(dimension, frozenset(configs))
    if not dimension.bounds:
        return {value: shown(value) for value in values}
    terms = [term for group in names for clause in group.clauses for term in clause if term.place == place]
    stretches: list[list[Value]] = []
    last = None
    for value in values:
        side = [term.holds(configs[value]) for term in terms]
        stretches += [[]] if side != last else []
        stretches[-1].append(value)
        last = side
    return {
        value: "..".join(dict.fromkeys(map(shown, (stretch[0], stretch[-1]))))
        for stretch in stretches
        for value in stretch
    }


def _position(config: Config, labels: Mapping[int, Mapping[Value, str]]) -> list[int]:
    return [list(by_value).index(config[place]) for place, by_value in labels.items()]
