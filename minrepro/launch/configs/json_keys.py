"""Finds the keys of a JSON file."""

import json
import re

from minrepro.launch.configs.base import Unreadable
from minrepro.launch.configs.nested import Item, NestedConfig, Node

# A file that is nearly all lists holds records, unless it is so short that they can only be shapes or names.
DATA_SHARE_IN_LISTS = 0.8
DATA_MIN_CHARACTERS = 1000

_BETWEEN = re.compile(r"[^\s,:]")
_DECODER = json.JSONDecoder()


def read_json(text: str) -> NestedConfig | None:
    """None for a data set."""
    try:
        if not isinstance(json.loads(text), dict):
            return None
    except ValueError as error:
        raise Unreadable from error
    config = NestedConfig(text, [_node(text, _next_token(text, 0))], [], _spelled)
    in_lists = sum(len(entry.value) for entry in config.entries if entry.value and entry.value[0] == "[")
    return None if in_lists > max(DATA_MIN_CHARACTERS, DATA_SHARE_IN_LISTS * len(text)) else config


def _node(text: str, start: int) -> Node:
    if text[start] != "{":
        return Node(start, start, _DECODER.raw_decode(text, start)[1])
    items = []
    at = _next_token(text, start + 1)
    while text[at] != "}":
        name, after = _DECODER.raw_decode(text, at)
        items.append(Item(name, at, _node(text, _next_token(text, after))))
        at = _next_token(text, items[-1].value.end)
    return Node(start, start, at + 1, items, in_braces=True)


def _next_token(text: str, at: int) -> int:
    token = _BETWEEN.search(text, at)
    return token.start() if token else len(text)


def _spelled(value: str) -> str:
    if value in ("True", "False"):
        return value.lower()
    try:
        json.loads(value)
    except ValueError:
        return json.dumps(value)
    return value
