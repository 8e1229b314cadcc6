"""Scratch space on disk."""

import contextlib
import os
import shutil


def remove(folder: str) -> None:
    """Even where a job, or an overlay, has taken away the right to enter a folder."""
    shutil.rmtree(folder, ignore_errors=True)
    if os.path.exists(folder):
        for parent, names, _ in os.walk(folder):
            for path in (os.path.join(parent, name) for name in names):
                if not os.path.islink(path):
                    with contextlib.suppress(OSError):
                        os.chmod(path, 0o700)
        shutil.rmtree(folder, ignore_errors=True)


class Quota:
    """Measures a folder only when the disk as a whole has lost as much as the folder may hold."""

    def __init__(self, folder: str, limit: int) -> None:
        self._folder, self._limit, self._free = folder, limit, shutil.disk_usage(folder).free

    def is_spent(self) -> bool:
        if self._free - shutil.disk_usage(self._folder).free < self._limit:
            return False
        used = 0
        for parent, _, names in os.walk(self._folder):
            for name in names:
                with contextlib.suppress(OSError):
                    used += os.lstat(os.path.join(parent, name)).st_blocks * 512
        return used >= self._limit
