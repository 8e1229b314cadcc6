"""Finds and edits the keys of a TOML file."""

from collections.abc import Iterator, Mapping, MutableMapping
from typing import cast

import tomlkit
from tomlkit.exceptions import TOMLKitError
from tomlkit.items import AoT

from minrepro.launch.configs.base import Entry, Unreadable

Table = MutableMapping[str, object]


class TomlConfig:
    """A table that loses its last key is then an entry of its own."""

    def __init__(self, text: str) -> None:
        self._text = text
        try:
            leaves = list(_leaves(tomlkit.parse(text), ()))
        except TOMLKitError as error:
            raise Unreadable from error
        self._paths = {repr(path): path for path, _ in leaves}
        self.entries = tuple(
            Entry("key", repr(path), ".".join(path), value, f"{'.'.join(path)} = {' '.join(value.split())}")
            for path, value in leaves
        )

    def edited(self, changes: Mapping[str, str | None]) -> str:
        document = tomlkit.parse(self._text)
        for key, value in changes.items():
            if key not in self._paths:
                continue
            *parents, name = self._paths[key]
            table: Table = document
            for parent in parents:
                table = cast(Table, table[parent])
            if value is None:
                del table[name]
            else:
                table[name] = _parsed(value)
        return tomlkit.dumps(document)


def _leaves(table: Mapping[str, object], prefix: tuple[str, ...]) -> Iterator[tuple[tuple[str, ...], str]]:
    for name, value in table.items():
        if isinstance(value, Mapping):
            yield from _leaves(value, (*prefix, name)) if value else [((*prefix, name), "{}")]
        else:
            yield (*prefix, name), "[...]" if isinstance(value, AoT) else tomlkit.item(value).as_string()


def _parsed(value: str) -> object:
    try:
        return tomlkit.parse(f"x = {value.lower() if value in ('True', 'False') else value}")["x"]
    except TOMLKitError:
        return value
