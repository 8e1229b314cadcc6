"""One line on what a result shows. A signature's summary speaks of the original, whose sizes and lines are gone."""

import re
from collections.abc import Mapping

from minrepro.launch.run import Json
from minrepro.report.markdown import shortened

HEADLINE_WIDTH = 300
FEWEST_LETTERS = 30  # an exception's name and a few words


def headline(summary: str, facts: Mapping[str, Json]) -> str:
    """`facts` are those of the result's own run, or empty before it has run."""
    kind, function = facts.get("kind"), facts.get("function")
    if kind == "error":
        first_line = facts["message"].strip().partition("\n")[0]
        line = f"{facts['type']}: {first_line}" if first_line else facts["type"]
    elif kind == "graphs":
        line = f"{function or 'one step'} is compiled {facts['compiles']} times (cause: {facts['reason']})"
    elif kind == "nondeterministic":
        line = (
            f"{function} gives different results for the same inputs"
            if function
            else "two runs print different numbers"
        )
    else:
        line = re.sub(r" at \S+\.(?:py|ipynb)\S*(?::| cell \d+, line )\d+| on step \d+", "", summary)
        line = re.sub(r"^a number printed is \S+, but \S+", "the printed numbers differ", line)
    if not facts:
        line = _without_sizes(line)
    return shortened(" ".join(line.split()), HEADLINE_WIDTH)


def _without_sizes(line: str) -> str:
    """Up to the first shape or count, if what comes before says enough."""
    line = re.sub(r"is compiled \d+ times", "is compiled again and again", line)
    size = re.compile(r"[ :,.]* (?:\S*[(\[][^)\]]*?)?(?<![\w.])\d").search(line, FEWEST_LETTERS)
    return f"{line[: size.start()]} ..." if size else line
