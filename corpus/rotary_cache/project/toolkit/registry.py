"""Components are looked up by kind and by the `type` in their JSON."""

import importlib
from collections import defaultdict

COMPONENT_MODULES = ("tasks", "positions", "blocks", "callbacks")
_components = defaultdict(dict)


def register(kind, name):
    def decorate(component):
        if name in _components[kind]:
            raise KeyError(f"{kind} {name!r} is registered twice")
        _components[kind][name] = component
        return component

    return decorate


def build(kind, spec, **extra):
    options = dict(spec)
    return _components[kind][options.pop("type")](**options, **extra)


def import_components():
    for module in COMPONENT_MODULES:
        importlib.import_module(f"{__package__}.{module}")


def describe():
    return "\n".join(f"{kind}: {', '.join(sorted(named))}" for kind, named in sorted(_components.items()))
