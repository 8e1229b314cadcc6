"""Runs a command that can write to one folder only, has no network, and leaves no process behind. Linux 5.12 and up."""

import ctypes
import os
import struct
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path

_MOUNT_SETATTR = 442  # the same number on every architecture
_AT_FDCWD = -100
_AT_RECURSIVE = 0x8000
_READ_ONLY = 1


def confined(command: Sequence[str], writable: Path) -> list[str]:
    namespaces = ["--map-root-user", "--mount", "--net", "--pid", "--fork", "--kill-child", "--mount-proc"]
    return ["unshare", *namespaces, sys.executable, "-I", __file__, str(writable), *command]


def _set_read_only(path: str, read_only: bool) -> None:
    attributes = struct.pack("4Q", _READ_ONLY * read_only, _READ_ONLY * (not read_only), 0, 0)
    flags = _AT_RECURSIVE if read_only else 0
    numbers = map(ctypes.c_long, (_MOUNT_SETATTR, _AT_FDCWD, flags, len(attributes)))
    call, folder, how, size = numbers
    if ctypes.CDLL(None, use_errno=True).syscall(call, folder, os.fsencode(path), how, attributes, size):
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()), path)


def _enter(writable: str, command: Sequence[str]) -> int:
    subprocess.run(["mount", "--bind", writable, writable], check=True)
    _set_read_only("/", True)
    _set_read_only(writable, False)
    subprocess.run(["mount", "-t", "tmpfs", "tmpfs", "/dev/shm"], check=True)
    # By its path, since the current folder is still the one under the new mount.
    return subprocess.call(command, cwd=os.getcwd())


if __name__ == "__main__":
    if os.getpid() != 1:
        sys.exit("This changes mounts, so it runs only in the namespaces that confined() makes.")
    sys.exit(_enter(sys.argv[1], sys.argv[2:]))
