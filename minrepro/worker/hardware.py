"""What this host has to run on. No device is opened."""

import contextlib
import glob
import math
import os

from .channel import Message

_GOOGLE = "0x1ae0"
_TPU_MODELS = ("0x0027", "0x005e", "0x0062", "0x0063", "0x006f", "0x0076")  # v3, v4, v5p, v5e, v6e, 7x


def describe(root: str = "") -> Message:
    return {"cores": _cores(root), "gpus": _gpus(root), "tpus": _tpus(root)}


def _text(path: str) -> str:
    with contextlib.suppress(OSError), open(path) as file:
        return file.read().strip()
    return ""


def _cores(root: str) -> int:
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    if (granted := os.environ.get("SLURM_CPUS_ON_NODE", "")).isdigit():
        cores = min(cores, int(granted))
    quota, _, period = _text(f"{root}/sys/fs/cgroup/cpu.max").partition(" ")
    return min(cores, math.ceil(int(quota) / int(period))) if quota.isdigit() else cores


def _gpus(root: str) -> list[str]:
    """As CUDA_VISIBLE_DEVICES names them."""
    count = len(glob.glob(f"{root}/dev/nvidia[0-9]*"))
    if not count or (visible := os.environ.get("CUDA_VISIBLE_DEVICES")) is None:
        return [str(index) for index in range(count)]
    return [name for name in visible.split(",") if name and not name.startswith("-")]


def _tpus(root: str) -> list[str]:
    """As TPU_VISIBLE_CHIPS names them. A VFIO group alone need not be a TPU."""
    devices = glob.glob(f"{root}/sys/bus/pci/devices/*")
    chips = sum(_text(f"{at}/vendor") == _GOOGLE and _text(f"{at}/device") in _TPU_MODELS for at in devices)
    count = len(glob.glob(f"{root}/dev/accel[0-9]*")) or min(chips, len(glob.glob(f"{root}/dev/vfio/[0-9]*")))
    visible = os.environ.get("TPU_VISIBLE_CHIPS")
    return visible.split(",") if count and visible else [str(index) for index in range(count)]
