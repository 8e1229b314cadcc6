"""Writes a value as the Python source that would make one like it.

What has no literal is written `_MADE_(site)`, for the call or definition that made it, or else `_UNKNOWN_`.
"""

import dataclasses
import enum
import functools
import math
import sys
import types
from collections.abc import Mapping
from typing import Any

from . import arrays
from .names import module, public_name

UNKNOWN = "_UNKNOWN_"
SCALARS = frozenset({int, float, bool, str, bytes, type(None), complex})
MOST_PARTS = 120  # a larger value is no help to a reader, and costs time at every place that sees it
LONGEST_TEXT = 400


class Describer:
    def __init__(self, with_contents: bool = False) -> None:
        self.with_contents = with_contents
        self.makers: dict[int, tuple[Any, int]] = {}  # holds each object, so that its id is not used again

    def describe(self, value: Any) -> tuple[str, bool]:
        """The source, and whether a tracer is in it."""
        writing = _Writing(self)
        try:
            return writing.source(value), writing.traced
        except Exception:  # too large, or an object that objects to being looked at
            return self.opaque(value), writing.traced

    def opaque(self, value: Any) -> str:
        return f"_MADE_({self.makers[id(value)][1]})" if id(value) in self.makers else UNKNOWN

    def note_maker(self, value: Any, site: int) -> None:
        if (
            type(value) not in SCALARS and not isinstance(value, tuple | list) and not arrays.is_array(value)
        ) or hasattr(type(value), "_fields"):
            self.makers.setdefault(id(value), (value, site))


class _Writing:
    def __init__(self, describer: Describer) -> None:
        self.describer = describer
        self.parts = 0
        self.traced = False

    def source(self, value: Any) -> str:
        self.parts += 1
        if self.parts > MOST_PARTS:
            raise OverflowError
        kind = type(value)
        if kind in SCALARS:
            return _scalar(value)
        if kind in (tuple, list) or kind.__name__ == "Size":
            items = ", ".join(map(self.source, value))
            return f"[{items}]" if kind is list else f"({items}{',' * (len(value) == 1)})"
        if kind is dict:
            return self.mapping(value)
        if kind in (range, slice, type(...)):
            return "..." if value is ... else repr(value)
        if arrays.is_array(value):
            self.traced |= arrays.is_tracer(value)
            return arrays.array(value, self.describer.with_contents)
        if kind.__module__ == "numpy" and hasattr(value, "item") and not isinstance(value, type):
            return _scalar(value.item())
        return arrays.framework_object(value) or self.instance(value) or self.describer.opaque(value)

    def mapping(self, value: Mapping[Any, Any]) -> str:
        return "{" + ", ".join(f"{self.source(key)}: {self.source(item)}" for key, item in value.items()) + "}"

    def instance(self, value: Any) -> str | None:
        kind = type(value)
        if isinstance(value, enum.Enum):
            return (name := public_name(kind)) and f"{name}.{value.name}"
        if isinstance(value, types.MethodType):
            owner = self.source(value.__self__)
            return None if owner == UNKNOWN else f"{owner}.{value.__name__}"
        if kind is functools.partial:
            arguments = [*map(self.source, (value.func, *value.args)), *self.keywords(value.keywords)]
            return f"{module('functools')}.partial({', '.join(arguments)})"
        if kind.__name__ == "ListConfig":
            return self.source(list(value))
        if kind.__name__ == "DictConfig":  # any other is read by attribute, which a dict would not allow
            return self.source(_resolved(value)) if "_target_" in value else None
        if kind.__name__ == "FrozenDict":
            return self.mapping(value)
        if isinstance(value, type | types.ModuleType) or (callable(value) and not dataclasses.is_dataclass(kind)):
            return public_name(value)
        return self.record(value)

    def record(self, value: Any) -> str | None:
        kind = type(value)
        if isinstance(value, tuple) and hasattr(kind, "_fields"):
            fields = dict(zip(kind._fields, value, strict=True))
        elif dataclasses.is_dataclass(kind) and _takes_its_fields(kind):
            own = [field for field in dataclasses.fields(kind) if field.init and field.name != "parent"]
            held = {field.name: (object.__getattribute__(value, field.name), field.default) for field in own}
            fields = {name: item for name, (item, default) in held.items() if item is not default}
        else:
            return None
        source = f"{public_name(kind) or self.describer.opaque(kind)}({', '.join(self.keywords(fields))})"
        return None if UNKNOWN in source and id(value) in self.describer.makers else source

    def keywords(self, values: Mapping[str, Any]) -> list[str]:
        return [f"{name}={self.source(item)}" for name, item in values.items()]


def _resolved(config: Any) -> Any:
    return sys.modules["omegaconf"].OmegaConf.to_container(config, resolve=True)


def _takes_its_fields(kind: type) -> bool:
    """Not so for an equinox module with an `__init__` of its own."""
    return bool(kind.__dataclass_params__.init)  # type: ignore[attr-defined]


def _scalar(value: Any) -> str:
    if isinstance(value, float) and not math.isfinite(value):
        return f"float({str(value)!r})"
    if isinstance(value, str | bytes) and len(value) > LONGEST_TEXT:
        raise OverflowError
    return repr(value)
