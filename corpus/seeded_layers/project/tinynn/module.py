"""Turns code that creates modules into a pair of pure functions."""

import contextlib
import dataclasses
from collections.abc import Callable

import jax


@dataclasses.dataclass
class Frame:
    params: dict
    key: jax.Array | None = None
    path: list = dataclasses.field(default_factory=list)


@dataclasses.dataclass
class Transformed:
    init: Callable
    apply: Callable


_frames = []


@contextlib.contextmanager
def _entered(stack, item):
    stack.append(item)
    try:
        yield item
    finally:
        stack.pop()


def key_for(key, name):
    """By name and not by order, so that adding a layer leaves the others' weights as they were."""
    return jax.random.fold_in(key, hash(name) % 2**31)


def parameter(name, shape, initializer):
    frame = _frames[-1]
    full_name = "/".join([*frame.path, name])
    if full_name not in frame.params:
        if frame.key is None:
            raise KeyError(f"{full_name} was not created by init")
        frame.params[full_name] = initializer(key_for(frame.key, full_name), shape)
    return frame.params[full_name]


class Module:
    def __init__(self, name):
        self.name = name

    def __call__(self, *args):
        with _entered(_frames[-1].path, self.name):
            return self.forward(*args)


def transform(function):
    def init(key, *args):
        with _entered(_frames, Frame({}, key)) as frame:
            function(*args)
        return frame.params

    def apply(params, *args):
        with _entered(_frames, Frame(params)):
            return function(*args)

    return Transformed(init, apply)


def tabulate(params):
    width = max(map(len, params))
    rows = [f"{name:<{width}}  {'x'.join(map(str, value.shape))}" for name, value in sorted(params.items())]
    total = sum(value.size for value in params.values())
    return "\n".join([*rows, f"{total} parameters"])
