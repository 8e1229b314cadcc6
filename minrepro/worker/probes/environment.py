"""Describes the interpreter, the packages and the devices that a run used. Starts no backend.

Options: `imports`, the modules whose distributions are wanted besides the frameworks'.
"""

import importlib.util
import os
import platform
import sys
from collections.abc import Mapping
from typing import Any

from .. import hooks
from .distributions import providers

_ALWAYS = ("jax", "jaxlib", "jax_plugins", "torch", "torch_xla", "libtpu", "numpy")


def install(options: Mapping[str, Any]) -> None:
    first = os.getpid()

    def describe() -> None:
        if os.getpid() == first:
            hooks.emit("environment", **_description(options.get("imports", ())))

    hooks.at_finish(describe)


def _description(imports: list[str]) -> dict[str, Any]:
    modules = [*imports, *(name for name in _ALWAYS if name in sys.modules)]
    wanted = [name for name in modules if name.partition(".")[0] not in sys.stdlib_module_names]
    found = providers(wanted, sys.path)
    return {
        "python": platform.python_version(),
        "platform": f"{platform.system()} {platform.machine()}",
        "distributions": {each.name: each.version for provided in found.values() for each in provided},
        "unprovided": [name for name in wanted if not found[name] and _exists(name)],
        **(_jax_devices() or _torch_xla_devices() or {"backend": None, "device_kind": None, "device_count": None}),
    }


def _exists(name: str) -> bool:
    top = name.partition(".")[0]
    return top in sys.modules or importlib.util.find_spec(top) is not None


def _jax_devices() -> dict[str, Any] | None:
    if not getattr(sys.modules.get("jax._src.xla_bridge"), "_backends", None):
        return None
    try:
        devices = sys.modules["jax"].devices()
    except RuntimeError:  # one backend started and the wanted one did not
        return None
    return {"backend": devices[0].platform, "device_kind": devices[0].device_kind, "device_count": len(devices)}


def _torch_xla_devices() -> dict[str, Any] | None:
    native = getattr(sys.modules.get("torch_xla"), "_XLAC", None)
    if native is None or not native._xla_runtime_is_initialized():
        return None
    devices = native._xla_get_all_runtime_devices()
    backend = devices[0].partition(":")[0].lower()
    kind = native._xla_device_kind(devices[0]) if hasattr(native, "_xla_device_kind") else backend
    return {"backend": backend, "device_kind": kind, "device_count": len(devices)}
