"""Searches an .xplane.pb file. JAX 0.4 has no reader for one, and the user's environment need not have protobuf."""

import re
from collections.abc import Iterator
from typing import Any, NamedTuple

# Field numbers of tsl/profiler/protobuf/xplane.proto.
_SPACE_PLANES = 1
_NAME = 2  # of a plane, a line, and both kinds of metadata
_PLANE_LINES, _PLANE_EVENT_METADATA, _PLANE_STAT_METADATA = 3, 4, 5
_LINE_EVENTS, _LINE_DISPLAY_NAME = 4, 11
_METADATA_ID = 1  # of an event and of a stat
_EVENT_STATS = 4
_METADATA_DISPLAY_NAME, _METADATA_STATS = 4, 5
_STAT_TEXT, _STAT_REFERENCE = 5, 7
_MAP_KEY, _MAP_VALUE = 1, 2
_VARINT, _FIXED64, _DELIMITED, _FIXED32 = 0, 1, 2, 5


class Found(NamedTuple):
    """`planes` is empty for a file that is empty or damaged. `match` is the first name that matches."""

    planes: list[str]
    match: str | None


def search(data: bytes, pattern: re.Pattern[str]) -> Found:
    try:
        planes = _all(memoryview(data), _SPACE_PLANES)
        names = (name for plane in planes for name in _names(plane))
        return Found([_text(plane, _NAME) for plane in planes], next(filter(pattern.search, names), None))
    except (IndexError, ValueError, TypeError, KeyError):
        return Found([], None)


def _names(plane: memoryview) -> Iterator[str]:
    """Of the plane, its lines, its events and their modules. Metadata that no event uses describes what did not run."""
    yield _text(plane, _NAME)
    stat_names = {key: _text(value, _NAME) for key, value in _map(plane, _PLANE_STAT_METADATA)}
    unseen = dict(_map(plane, _PLANE_EVENT_METADATA))
    has_modules = "hlo_module" in stat_names.values()

    def modules(holder: memoryview, field: int) -> Iterator[str]:
        for stat in _all(holder, field) if has_modules else ():
            fields = dict(_fields(stat))
            if stat_names.get(fields.get(_METADATA_ID, 0)) == "hlo_module":
                yield stat_names[fields[_STAT_REFERENCE]] if _STAT_REFERENCE in fields else _text(stat, _STAT_TEXT)

    for line in _all(plane, _PLANE_LINES):
        yield from (_text(line, _NAME), _text(line, _LINE_DISPLAY_NAME))
        for number, event in _fields(line):
            if number == _LINE_EVENTS:
                metadata = unseen.pop(dict(_fields(event)).get(_METADATA_ID, 0), None)
                if metadata is not None:
                    yield from (_text(metadata, _NAME), _text(metadata, _METADATA_DISPLAY_NAME))
                    yield from modules(metadata, _METADATA_STATS)
                yield from modules(event, _EVENT_STATS)


def _map(message: memoryview, number: int) -> Iterator[tuple[int, memoryview]]:
    for entry in _all(message, number):
        fields = dict(_fields(entry))
        yield fields.get(_MAP_KEY, 0), fields.get(_MAP_VALUE, memoryview(b""))


def _all(message: memoryview, number: int) -> list[Any]:
    return [value for field, value in _fields(message) if field == number]


def _text(message: memoryview, number: int) -> str:
    return "".join(str(value, errors="replace") for value in _all(message, number)[-1:])


def _fields(message: memoryview) -> Iterator[tuple[int, Any]]:
    at = 0
    while at < len(message):
        tag, at = _varint(message, at)
        if tag & 7 == _VARINT:
            value, at = _varint(message, at)
            yield tag >> 3, value
            continue
        size, at = _varint(message, at) if tag & 7 == _DELIMITED else ({_FIXED64: 8, _FIXED32: 4}[tag & 7], at)
        if at + size > len(message):
            raise ValueError("the file is cut short")
        yield tag >> 3, message[at : at + size]
        at += size


def _varint(message: memoryview, at: int) -> tuple[int, int]:
    value = shift = 0
    while True:
        byte = message[at]
        value, shift, at = value | (byte & 0x7F) << shift, shift + 7, at + 1
        if byte < 0x80:
            return value, at
