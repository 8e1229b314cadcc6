"""Size against time, with a line for each tool on each case."""

from pathlib import Path

import matplotlib
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from corpus.benchmark.results import MINREPRO, PYSOURCE_MINIMIZE, SHRINK_RAY, Results

COLOURS = {SHRINK_RAY: "#e69f00", PYSOURCE_MINIMIZE: "#999999", MINREPRO: "#0072b2"}


def write_plot(results: Results, path: Path) -> None:
    figure = Figure(figsize=(8, 4.5), layout="constrained")
    axes = figure.add_subplot()
    legend = []
    for tool, colour in COLOURS.items():
        rows = [tools[tool] for tools in results.values() if tool in tools and not tools[tool].faults]
        for row in rows:
            points: list[list[float]] = [[0, row.original_tokens], *row.progress, [row.seconds, row.tokens]]
            times = [seconds / row.cold_seconds for seconds, _ in points]
            sizes = [tokens / row.reference_tokens for _, tokens in points]
            axes.step(times, sizes, where="post", color=colour, alpha=0.7, marker="o", markevery=[-1], markersize=4)
        if rows:
            legend.append(Line2D([], [], color=colour, label=tool))
    legend.append(axes.axhline(1, color="black", linestyle=":", linewidth=1, label="reference"))
    axes.set(xlabel="time, in cold runs of the original", ylabel="tokens over the reference's", yscale="log")
    axes.yaxis.set_major_formatter("{x:g}x")
    axes.set_xlim(left=0)
    axes.legend(handles=legend, frameon=False)
    # No date and no random ids, so that the same results give the same file.
    with matplotlib.rc_context({"svg.hashsalt": "minrepro", "svg.fonttype": "none"}):
        figure.savefig(path, metadata={"Date": None})
