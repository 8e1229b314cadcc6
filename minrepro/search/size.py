"""The one ordering of launches."""

import re
from typing import NamedTuple

from minrepro.launch.launch import Launch
from minrepro.launch.module import BYTES_PER_TOKEN


class Size(NamedTuple):
    tokens: int
    magnitude: int  # of the numbers in it, so that a smaller shape counts as progress
    characters: int


def tokens_of(launch: Launch) -> int:
    data = sum(map(len, launch.files.values())) // BYTES_PER_TOKEN
    return sum(module.tokens for module in launch.modules.values()) + data


def size_of(launch: Launch) -> Size:
    edited = "".join(module.text for module in launch.modules.values() if module.edited)
    magnitude = sum(map(int, re.findall(r"(?<![\w.])\d{1,18}(?![\w.])", edited)))
    return Size(tokens_of(launch), magnitude, len(edited) + sum(map(len, launch.files.values())))


def is_smaller(new: Launch, old: Launch) -> bool:
    return size_of(new) < size_of(old)
