"""Writes the frameworks' own values as source: arrays by shape, dtype and sharding, or with their contents."""

import base64
import io
import math
import sys
from typing import Any

from .names import module

JAX, JNP, NP, TORCH = (module(name) for name in ("jax", "jax.numpy", "numpy", "torch"))
LITERAL_ELEMENTS = 256  # more than this is stored as a file
STORED_ELEMENTS = 1 << 18  # a megabyte of float32: nobody attaches more to an issue
SUMMED_ELEMENTS = 1 << 24  # fetching more from a device takes longer than the step that made it


def is_array(value: Any) -> bool:
    numpy, jax, torch = map(sys.modules.get, ("numpy", "jax", "torch"))
    kinds = [getattr(numpy, "ndarray", ()), getattr(jax, "Array", ()), getattr(torch, "Tensor", ())]
    return any(isinstance(value, kind) for kind in kinds)


def is_tracer(value: Any) -> bool:
    core = sys.modules.get("jax._src.core")
    is_torchax = type(value).__module__.startswith("torchax.")  # its tensors wrap JAX's arrays
    return core is not None and isinstance(vars(value).get("_elem") if is_torchax else value, core.Tracer)


def total(value: Any) -> float | None:
    """The sum of the magnitudes of the floats in a pytree of JAX's or NumPy's arrays, to compare two runs by."""
    jax, numpy = sys.modules.get("jax"), sys.modules.get("numpy")
    if jax is None or numpy is None:
        return None
    try:
        leaves = [leaf for leaf in jax.tree_util.tree_leaves(value) if isinstance(leaf, jax.Array | numpy.ndarray)]
        floats = [leaf for leaf in leaves if jax.dtypes.issubdtype(leaf.dtype, numpy.floating)]
        if not floats or any(map(is_tracer, floats)) or sum(leaf.size for leaf in floats) > SUMMED_ELEMENTS:
            return None
        found = sum(float(numpy.abs(numpy.asarray(leaf, "float64")).sum()) for leaf in floats)
    except Exception:  # deleted, on another host, or not yet a whole pytree
        return None
    return found if math.isfinite(found) else -1.0


def array(value: Any, with_contents: bool) -> str:
    if isinstance(value, sys.modules["numpy"].ndarray):
        return _numpy_array(value, with_contents)
    if isinstance(value, getattr(sys.modules.get("torch"), "Tensor", ())):
        return _tensor(value, with_contents)
    return _jax_array(value, with_contents and not is_tracer(value) and not value.is_deleted())


def _shape(value: Any) -> str:
    shape = tuple(int(size) for size in value.shape)
    return str(shape[0] if len(shape) == 1 else shape)


def _contents(values: Any, library: str, dtype: str) -> str:
    if values.dtype.kind == "V":  # bfloat16 and its kin
        values = values.astype("float32")
    if values.size <= LITERAL_ELEMENTS:
        return f"{library}({_nested(values)}{dtype})"
    stored = io.BytesIO()
    sys.modules["numpy"].save(stored, values, allow_pickle=False)
    load = f"{NP}.load(_FILE_({base64.b64encode(stored.getvalue()).decode()!r}))"
    return load if library == f"{NP}.array" else f"{library}({load}{dtype})"


def _nested(values: Any) -> str:
    if values.ndim:
        return f"[{', '.join(_nested(row) for row in values)}]"
    text = str(values)  # as short as its own precision allows
    return text if values.dtype.kind != "f" or math.isfinite(values) else f"float({text!r})"


def _fits(value: Any) -> bool:
    return 0 < math.prod(value.shape) <= STORED_ELEMENTS


def _numpy_array(value: Any, with_contents: bool) -> str:
    if value.dtype.kind not in "biufcV" or value.dtype.names:
        raise TypeError("not an array of numbers")
    dtype = "" if value.dtype == "float64" else f", {dtype_name(value.dtype, NP)}"
    if with_contents and _fits(value):
        return _contents(value, f"{NP}.array", dtype)
    return f"{NP}.ones({_shape(value)}{dtype})"


def dtype_name(dtype: Any, library: str) -> str:
    if dtype.name == "bool":
        return "bool"
    return f"{JNP if dtype.kind == 'V' else library}.{dtype.name}"


def _tensor(value: Any, with_contents: bool) -> str:
    torch = sys.modules["torch"]
    options = "" if value.dtype == torch.float32 else f", dtype={TORCH}.{str(value.dtype).rpartition('.')[2]}"
    if value.device.type != "cpu":
        options += f", device={_device(value.device)}"
    is_parameter = isinstance(value, torch.nn.Parameter)
    if value.requires_grad and not is_parameter:
        options += ", requires_grad=True"
    source = f"{TORCH}.ones({_shape(value)}{options})"
    if with_contents and _fits(value) and value.device.type == "cpu":  # reading from a device would add a graph
        plain = value.detach().float() if value.dtype == torch.bfloat16 else value.detach()
        source = _contents(plain.numpy(), f"{TORCH}.tensor", options)
    return f"{TORCH}.nn.Parameter({source})" if is_parameter else source


def _device(device: Any) -> str:
    return f"{module('torch_xla')}.device()" if device.type == "xla" else repr(device.type)


def _jax_array(value: Any, with_contents: bool) -> str:
    jax = sys.modules["jax"]
    if jax.dtypes.issubdtype(value.dtype, jax.dtypes.prng_key):
        name = value.dtype._impl.name
        source = f"{JAX}.random.key(0{'' if name == 'threefry2x32' else f', impl={name!r}'})"
        return f"{JAX}.random.split({source}, {_shape(value)})" if value.shape else source
    is_default = value.dtype == ("float64" if jax.config.jax_enable_x64 else "float32")
    dtype = "" if is_default else f", {dtype_name(value.dtype, JNP)}"
    if with_contents and _fits(value):
        source = _contents(sys.modules["numpy"].asarray(value), f"{JNP}.array", dtype)
    else:
        source = f"{JNP}.ones({_shape(value)}{dtype})"
    if varying := _varying_axes(value):
        axes = repr(varying if len(varying) > 1 else varying[0])
        cast = f"pcast({source}, {axes}, to='varying')" if hasattr(jax.lax, "pcast") else f"pvary({source}, {axes})"
        return f"{JAX}.lax.{cast}"
    placed = getattr(value.aval, "sharding", None) if is_tracer(value) else value.sharding
    if not isinstance(placed, jax.sharding.NamedSharding) or not any(axis is not None for axis in placed.spec):
        return source
    is_ambient = (ambient := ambient_mesh()) is not None and ambient.shape == placed.mesh.shape
    return f"{JAX}.device_put({source}, {_spec(placed.spec) if is_ambient else _sharding(placed)})"


def _varying_axes(value: Any) -> tuple[str, ...]:
    """Inside `shard_map` these are a part of the type."""
    manual = getattr(value.aval, "mat", None)
    return tuple(sorted(manual.varying if manual is not None else getattr(value.aval, "vma", ())))


def ambient_mesh() -> Any:
    get = getattr(sys.modules["jax"].sharding, "get_abstract_mesh", None)
    return current if get and (current := get()) and not current.empty else None


def is_manual(value: Any) -> bool:
    return bool(getattr(value, "manual_axes", ()))


def mesh(value: Any) -> str:
    kinds = getattr(value, "axis_types", None)
    names = [f"{JAX}.sharding.AxisType.{kind.name}" for kind in kinds] if isinstance(kinds, tuple) else []
    names = [] if is_manual(value) else names  # only `shard_map` makes an axis manual
    axis_types = f", axis_types=({', '.join(names)},)" if names else ""
    return f"{JAX}.make_mesh({tuple(value.shape.values())}, {tuple(value.axis_names)}{axis_types})"


def _spec(spec: Any) -> str:
    return f"{module('jax.sharding')}.PartitionSpec({', '.join(map(repr, spec))})"


def _sharding(value: Any) -> str:
    return f"{JAX}.sharding.NamedSharding({mesh(value.mesh)}, {_spec(value.spec)})"


def framework_object(value: Any) -> str | None:
    """Dtypes, devices, meshes and shardings."""
    kind = type(value)
    home = kind.__module__.partition(".")[0]
    if isinstance(value, getattr(sys.modules.get("numpy"), "dtype", ())):
        return dtype_name(value, JNP if "jax" in sys.modules else NP)
    if home == "torch":
        writers = {"dtype": lambda: f"{TORCH}.{str(value).rpartition('.')[2]}", "device": lambda: _device(value)}
        return writers[kind.__name__]() if kind.__name__ in writers else None
    if home in ("jax", "jaxlib"):
        by_name = {"Mesh": mesh, "AbstractMesh": mesh, "NamedSharding": _sharding, "PartitionSpec": _spec, "P": _spec}
        return by_name[kind.__name__](value) if kind.__name__ in by_name else None
    return None
