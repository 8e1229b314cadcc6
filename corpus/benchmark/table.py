"""The results as Markdown."""

import re
from collections.abc import Callable, Sequence
from pathlib import Path
from statistics import median

from corpus.benchmark.results import MINREPRO, PADDED, PEERS, Measurement, Results

START, END = "<!-- results: start -->", "<!-- results: end -->"


def summary(results: Results) -> list[str]:
    """The headline figures. A case with no result counts at its original size."""
    measured = [tools for tools in results.values() if MINREPRO in tools]
    ours = [tools[MINREPRO] for tools in measured]
    if not ours:
        return []
    lines = [
        f"Faithful: {sum(not row.faults for row in ours)} of {len(ours)}.",
        f"Size over the reference: {_spread([row.size for row in ours], max, 'x')}.",
        f"Cost in cold runs: {_spread([row.cost for row in ours], max, '')}.",
    ]
    if shares := [100 * row.own_cpu_share for row in ours if row.own_cpu_share is not None]:
        peak = max(row.own_peak_bytes or 0 for row in ours) / 1e6
        lines.append(f"minrepro's own share of the CPU time: {_spread(shares, max, '%')}; at most {peak:.0f} MB.")
    leads = [min(sizes) / tools[MINREPRO].tokens for tools in measured if (sizes := _peer_tokens(tools))]
    if leads:
        lines.append(f"The better peer's result over minrepro's: {_spread(leads, min, 'x')} ({len(leads)} measured).")
    if growth := [ratio for tools in measured if (ratio := _padded_runs(tools))]:
        lines.append(f"Runs with ten times the code: {_spread(growth, max, 'x')} ({len(growth)} measured).")
    return lines


def table(results: Results) -> str:
    header = ["Case", "Faithful", "Original", "Result", "Reference", "Size", "Runs", "Seconds", "Cost", "Own CPU", "MB"]
    header += [*PEERS, "Padded runs"]
    rows = [header, ["---", "---", *["---:"] * (len(header) - 2)]]
    rows += [_row(name, tools) for name, tools in sorted(results.items()) if MINREPRO in tools]
    return "\n".join(f"| {' | '.join(row)} |" for row in rows)


def write_table(results: Results, page: Path, plot: Path) -> None:
    figures = "\n".join(f"- {line}" for line in summary(results))
    section = f"{START}\n{figures}\n\n{table(results)}\n\n![Size against time]({plot.name})\n{END}"
    text, found = re.subn(f"{START}.*{END}", lambda _: section, page.read_text(), flags=re.DOTALL)
    if not found:
        raise SystemExit(f"{page} has lost its markers. Put back the lines {START} and {END}.")
    page.write_text(text)


def _row(name: str, tools: dict[str, Measurement]) -> list[str]:
    ours, padded = tools[MINREPRO], _padded_runs(tools)
    return [
        f"`{name}`",
        "**no**" if ours.faults else "yes",
        *(f"{tokens:,}" for tokens in (ours.original_tokens, ours.tokens, ours.reference_tokens)),
        f"{ours.size:.1f}x",
        f"{ours.runs:,}",
        f"{ours.seconds:.0f}",
        f"{ours.cost:.0f}",
        "" if ours.own_cpu_share is None else f"{ours.own_cpu_share:.0%}",
        "" if ours.own_peak_bytes is None else f"{ours.own_peak_bytes / 1e6:.0f}",
        *("" if peer not in tools else "failed" if tools[peer].faults else f"{tools[peer].tokens:,}" for peer in PEERS),
        "not faithful" if PADDED in tools and tools[PADDED].faults else f"{padded:.1f}x" if padded else "",
    ]


def _peer_tokens(tools: dict[str, Measurement]) -> list[int]:
    return [tools[peer].tokens for peer in PEERS if peer in tools and not tools[peer].faults]


def _padded_runs(tools: dict[str, Measurement]) -> float | None:
    if PADDED not in tools or tools[PADDED].faults or not tools[MINREPRO].runs:
        return None
    return tools[PADDED].runs / tools[MINREPRO].runs


def _spread(values: Sequence[float], worst: Callable[[Sequence[float]], float], unit: str) -> str:
    return f"median {median(values):.1f}{unit}, worst {worst(values):.1f}{unit}"
