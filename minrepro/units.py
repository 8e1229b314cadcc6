"""Durations and sizes as people write them."""

import math
import re

from minrepro.errors import UsageError

_NUMBER = r"\d+\.?\d*|\.\d+"
_SECONDS = {"ms": 0.001, "s": 1, "m": 60, "h": 3600, "d": 86400}
_DURATION_PART = re.compile(rf"({_NUMBER})\s*({'|'.join(_SECONDS)})\s*")
_SIZE = re.compile(rf"({_NUMBER})\s*([KMGT])(?:I?B)?")
_PREFIXES = "KMGT"


def seconds(value: str | float, flag: str) -> float:
    """`90`, `90s`, `10m` or `1h30m`."""
    total = _duration(value.strip().lower()) if isinstance(value, str) else value
    if not 0 < total < math.inf:
        raise UsageError(f"{flag} takes a time above zero, such as 90s, 10m or 1h30m; got {value!r}.")
    return float(total)


def size(value: str | int, flag: str) -> int:
    """`512M` or `8G`, in powers of 1024. Text needs its unit, since `8` hardly means eight bytes."""
    total = _bytes(value.strip().upper()) if isinstance(value, str) else value
    if not 1 <= total < math.inf:
        raise UsageError(f"{flag} takes a size with a unit, such as 512M or 8G; got {value!r}.")
    return int(total)


def clock(elapsed: float) -> str:
    minutes, rest = divmod(int(elapsed), 60)
    hours, minutes = divmod(minutes, 60)
    return f"{hours}:{minutes:02}:{rest:02}" if hours else f"{minutes}:{rest:02}"


def _duration(text: str) -> float:
    if re.fullmatch(_NUMBER, text):
        return float(text)
    if _DURATION_PART.sub("", text):
        return 0
    return sum(float(number) * _SECONDS[unit] for number, unit in _DURATION_PART.findall(text))


def _bytes(text: str) -> float:
    match = _SIZE.fullmatch(text)
    return float(match[1]) * (1024 << 10 * _PREFIXES.index(match[2])) if match else 0
