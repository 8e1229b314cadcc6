"""The modules that must stay files, because something loads them by a path or by a name held in a string."""

import ast
import os
import re
from collections.abc import Iterable, Iterator

from minrepro.launch.launch import Launch
from minrepro.launch.nodes import walk
from minrepro.passes.bundling import imports
from minrepro.passes.bundling.program import Program, Unit, lineage

_PATH_LOADERS = re.compile(r"\b(spec_from_file_location|SourceFileLoader|run_path|run_module|load_source|exec)\(")
_WORD = re.compile(r"[\w./-]+(?::\w+)?")


def staying(launch: Launch, program: Program) -> set[Unit]:
    """So do their imports and the rest of their packages: an inlined copy would have classes and state of its own."""
    static = program.reachable([program.main])
    imported = {unit.module for unit in static}
    unimported = [unit for unit in program.units.values() if unit.module.name == unit.name]
    unimported = [unit for unit in unimported if unit.module.path and unit.module not in imported]
    texts = [*launch.args, *launch.env.values(), *(data.decode(errors="ignore") for data in launch.files.values())]
    wanted = list(_named(program, {word for text in texts for word in _WORD.findall(text)}, unimported))
    kept: set[Unit] = set()
    read: set[Unit] = set()
    while unread := [unit for unit in program.reachable([program.main, *wanted]) if unit not in read]:
        read.update(unread)
        for unit in unread:
            wanted += _named(program, _strings(unit), unimported)
            wanted += _computed(program, unit, unimported)
    pending = list(wanted)
    while pending:
        unit = pending.pop()
        if unit not in kept and unit.module is not program.main.module:
            kept.add(unit)
            pending += program.imported_by(unit)
            pending += [other for other in read if other.name.rpartition(".")[0] == unit.name]
    return kept


def _strings(unit: Unit) -> set[str]:
    found = (imports.text_of(node) for node in walk(unit.module.tree))
    return {text.rpartition("=")[2] for text in found if text and " " not in text}


def _named(program: Program, words: Iterable[str], unimported: list[Unit]) -> Iterator[Unit]:
    """By `configs/small.py`, `configs/all.py:small`, `models.net`, `models.net.Net` or `models.net:build`."""
    for word in words:
        if (path := word.partition(":")[0]).endswith(".py"):
            tail = os.sep + os.path.normpath(path).lstrip("./")
            yield from (unit for unit in program.units.values() if _is_file(unit, tail))
        elif word in program.units:
            yield from [program.units[word]] if "." in word and program.units[word] in unimported else []
        elif "." in word or ":" in word:
            parts = word.replace(":", ".").split(".")
            for name, member in zip(lineage(".".join(parts)), parts[1:], strict=False):
                if name in program.units and _defines(program.units[name], member):
                    yield program.units[name]


def _is_file(unit: Unit, tail: str) -> bool:
    return unit.module.name == unit.name and unit.module.path.endswith(tail)


def _defines(unit: Unit, name: str) -> bool:
    """As a function or a class, which is what a config points to. `model.width` is more likely a key."""
    names = [top.name for top in unit.tops if isinstance(top, (*imports.FUNCTIONS, ast.ClassDef))]
    exports = [top for top in unit.tops if unit.is_package and isinstance(top, ast.ImportFrom) and top.module]
    return name in [*names, *(alias.asname or alias.name for export in exports for alias in export.names)]


def _computed(program: Program, unit: Unit, unimported: list[Unit]) -> Iterator[Unit]:
    if _PATH_LOADERS.search(unit.module.text):
        yield from unimported
    for site in unit.sites:
        if isinstance(site.node, ast.Call) and unit.called_for(site.node) is None:
            prefix = _literal_start(imports.argument(site.node, 0, "name"))
            if prefix.startswith(".") or not prefix:
                yield from unimported
            else:
                yield from (other for name, other in program.units.items() if name.startswith(prefix))


def _literal_start(node: ast.expr | None) -> str:
    match node:
        case ast.JoinedStr(values=[first, *_]) | ast.BinOp(left=first) | ast.Call(ast.Attribute(first, "format")):
            return _literal_start(first)
    return re.split("[%{]", imports.text_of(node) or "")[0]
