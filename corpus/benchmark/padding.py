"""Grows a project to ten times its code, around the same bug.

The new code is not behind one import that a single deletion would remove. Every file gets generated functions of its
own and imports a generated module, and each of the project's functions calls some of them when it runs.
"""

import ast
import json
import random
from pathlib import Path

from corpus.benchmark.cases import copy_as_scripts
from corpus.benchmark.processes import scratch_folder
from corpus.benchmark.sizes import project_tokens, source_tokens

FACTOR = 10
#: One generated function in this many is ever called.
CALLED_ONE_IN = 3

_BODIES = (
    "total = 0.0\nfor index in range({n}):\n    total += value * {x} / (index + {m})\nvalue = total % {m}",
    "window = [value + {x} * index for index in range({n})]\nvalue = (max(window) - min(window)) / len(window)",
    "limits = {{'low': -{x}, 'high': {n}}}\nif value > limits['high']:\n    value = limits['high']\n"
    "elif value < limits['low']:\n    value = limits['low']",
    "count = {n}\nwhile count > 1 and value < {m}:\n    count //= 2\n    value += {x}",
    "label = '{{:.2f}}/{{}}'.format(value, {m})\nvalue = len(label.split('/')[0]) * {x}",
)


def pad_project(project: Path) -> None:
    rng = random.Random(0)
    pieces = [path for path in sorted(project.rglob("*")) if path.suffix in (".py", ".ipynb")]
    pieces = [path for path in pieces if "def " in path.read_text()]
    with scratch_folder() as scratch:
        share = (FACTOR - 1) * project_tokens(copy_as_scripts(project, scratch / "scripts")) // (2 * len(pieces))
    for index, path in enumerate(pieces):
        module = f"telemetry_{index}"
        imported, imported_names = _functions("gauge", share, rng)
        (project / f"{module}.py").write_text(imported)
        own, own_names = _functions(f"_statistic_{index}", share, rng)
        preamble = f"import {module}\n{own}"
        names = [*own_names[::CALLED_ONE_IN], *(f"{module}.{name}" for name in imported_names[::CALLED_ONE_IN])]
        rng.shuffle(names)
        (_pad_notebook if path.suffix == ".ipynb" else _pad_script)(path, preamble, names)


def _functions(prefix: str, tokens: int, rng: random.Random) -> tuple[str, list[str]]:
    sources, names = [f"{prefix.upper()}_SEEN = {{}}"], list[str]()
    while tokens > 0:
        names.append(f"{prefix}_{len(names)}")
        steps = [body.format(n=rng.randint(2, 9), m=rng.randint(3, 99), x=rng.randint(1, 99) / 100) for body in _BODIES]
        lines = "\n".join([*rng.sample(steps, 2), f"{prefix.upper()}_SEEN[{len(names)}] = value", "return value"])
        sources.append("\n    ".join([f"def {names[-1]}(value):", *lines.splitlines()]))
        tokens -= source_tokens(sources[-1])
    return "\n\n\n".join(sources) + "\n", names


def _add_calls(trees: list[ast.Module], names: list[str]) -> None:
    functions = [node for tree in trees for node in ast.walk(tree) if isinstance(node, ast.FunctionDef)]
    for index, name in enumerate(names):
        function = functions[index % len(functions)]
        function.body.insert(ast.get_docstring(function) is not None, ast.parse(f"{name}({index})").body[0])


def _pad_script(path: Path, preamble: str, names: list[str]) -> None:
    tree = ast.parse(path.read_text())
    _add_calls([tree], names)
    start = int(ast.get_docstring(tree) is not None)
    while isinstance(tree.body[start], ast.Import | ast.ImportFrom):
        start += 1
    tree.body[start:start] = ast.parse(preamble).body
    path.write_text(ast.unparse(tree) + "\n")


def _pad_notebook(path: Path, preamble: str, names: list[str]) -> None:
    notebook = json.loads(path.read_text())
    cells = [cell for cell in notebook["cells"] if cell["cell_type"] == "code" and "def " in "".join(cell["source"])]
    trees = [ast.parse("".join(cell["source"])) for cell in cells]
    _add_calls(trees, names)
    trees[0].body[:0] = ast.parse(preamble).body
    for cell, tree in zip(cells, trees, strict=True):
        cell["source"] = ast.unparse(tree)
    path.write_text(json.dumps(notebook, indent=1))
