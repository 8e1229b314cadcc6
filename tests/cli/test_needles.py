"""A failing call is planted in a generated project, and the shrink must come down to it."""

import random
import sys

import pytest

import minrepro
from tests.cli.shrinking import failure_of, write

pytestmark = pytest.mark.slow

MOST_TOKENS = 15  # an import and a call, with room for a variable
MOST_RUNS = 60

# Each fails in the library whatever number it is given.
NEEDLES = [
    ("math", "math.sqrt(-abs(x) - 1)", "ValueError"),
    ("statistics", "statistics.variance([x])", "StatisticsError: variance requires at least two"),
    ("fractions", "fractions.Fraction(int(x), 0)", "ZeroDivisionError: Fraction"),
]
HAY = [
    "x = x * {n} % 97",
    "x = sum(value + x for value in range({n}))",
    "if x % {n}:\n        x += SCALE",
    "for _ in range({n}):\n        x -= 1",
    "history = {{'x': x, 'n': {n}}}\n    x = history['x'] + history['n']",
    "print('at', x)",
]
SHAPES = [
    "def step(x):\n{body}",
    "def _step(x, rate={n}, *, name='layer'):\n{body}\nstep = _step",
    "class Layer:\n    def __init__(self):\n        self.n = {n}\n{method}\nstep = Layer().apply",
]


def haystack(rng, library, needle):
    """A chain of modules, in which every value feeds the next, with the needle somewhere along it."""
    names = ["main", *rng.sample(["model", "data", "pkg.layers", "pkg.utils", "pkg.ops.attention"], 4)]
    holder = rng.choice(names[2:])
    files = {"pkg/__init__.py": "VERSION = 1\n"}
    for name, below in zip(names, [*names[1:], None], strict=True):
        lines = [rng.choice(HAY).format(n=rng.randrange(2, 9)) for _ in range(5)]
        head = [f"SCALE = {rng.randrange(9)}", "def unused(x):\n    return x + SCALE"]
        if below:
            statement, call = rng.choice(
                [(f"import {below}", f"{below}.step"), (f"from {below} import step as inner", "inner")]
            )
            head.insert(0, statement)
            lines.insert(rng.randrange(len(lines)), f"x = {call}(x)")
        if name == holder:
            head.insert(0, f"import {library}")
            lines.insert(rng.randrange(len(lines)), f"x = x + {needle}")
        body = "\n".join(f"    {line}" for line in [*lines, "return x"])
        method = "    def apply(self, x):\n" + "\n".join(f"    {line}" for line in body.split("\n"))
        code = rng.choice(SHAPES).format(body=body, method=method, n=rng.randrange(9))
        files[name.replace(".", "/") + ".py"] = "\n".join([*head, code, "print(step(3))" * (name == "main"), ""])
    return files


@pytest.mark.parametrize("seed", range(6))
def test_only_the_needle_is_left(seed, tmp_path):
    library, needle, error = NEEDLES[seed % len(NEEDLES)]
    project = write(tmp_path / "project", haystack(random.Random(seed), library, needle))
    report = minrepro.shrink([sys.executable, "main.py"], cwd=project, out=tmp_path / "out", jobs=2)
    script = (tmp_path / "out" / "repro.py").read_text()
    assert error in failure_of(tmp_path / "out")
    assert needle.partition("(")[0] in script
    assert report["sizes"]["after"]["tokens"] <= MOST_TOKENS, script
    assert report["runs"]["total"] <= MOST_RUNS
