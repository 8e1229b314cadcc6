"""A jail made of Linux namespaces: every path is real, and every write is thrown away."""

import contextlib
import fcntl
import os
import shutil
import signal
import socket
import struct
import tempfile
from dataclasses import dataclass

from . import linux, processes, space
from .channel import Channel
from .jail import Jail, Needs, children_among, fork, signal_all
from .view import Layout, View, is_within, mount_points, write_stand_in

_SET_INTERFACE_FLAGS, _UP = 0x8914, 0x1
_NEARLY_FULL = 0.99  # a write that fails for lack of space may leave a little


def isolate() -> bool:
    """Make this process's next child the first of new process ids. Returns whether it is root on the host."""
    kinds = linux.NEW_MOUNTS | linux.NEW_PIDS
    with contextlib.suppress(PermissionError), open("/proc/self/uid_map") as ids:
        linux.unshare(kinds)
        return ids.read().split() == ["0", "0", "4294967295"]
    user, group = os.geteuid(), os.getegid()
    linux.unshare(linux.NEW_USER | kinds)
    for name, text in (("setgroups", "deny"), ("uid_map", f"{user} {user} 1"), ("gid_map", f"{group} {group} 1")):
        with open(f"/proc/self/{name}", "w") as file:
            file.write(text)
    return False


@dataclass(frozen=True)
class Namespaces:
    """Makes jails. Lives in the first process of the ids that `isolate` made."""

    scratch: str
    holes: tuple[str, ...]
    privileged: bool
    mounts: list[str]
    in_memory: bool
    room: int

    @classmethod
    def set_up(cls, scratch: str, holes: tuple[str, ...], privileged: bool, slots: int) -> "Namespaces":
        linux.mount("", "/", flags=linux.RECURSIVE | linux.PRIVATE)
        linux.mount("proc", "/proc", "proc", linux.NO_SUID | linux.NO_DEVICES | linux.NO_EXEC)
        for name in ("job", "space"):
            os.makedirs(f"{scratch}/{name}", exist_ok=True)
        # Before Linux 6.6, memory cannot hold the attributes that an unprivileged overlay needs.
        release = [int(part) for part in os.uname().release.replace("-", ".").split(".")[:2] if part.isdigit()]
        in_memory = privileged or release >= [6, 6]
        free = processes.available_bytes() if in_memory else shutil.disk_usage(scratch).free
        return cls(scratch, holes, privileged, mount_points(), in_memory, free // (slots + 1))

    def jail(self, needs: Needs, own_processes: bool = True) -> "NamespaceJail":
        return NamespaceJail(self, needs, own_processes)


class NamespaceJail(Jail):
    """A fork server's jail has no `own_processes`, since it could not fork into those of a job."""

    def __init__(self, maker: Namespaces, needs: Needs, own_processes: bool) -> None:
        self._maker, self._needs = maker, needs
        self._space = f"{maker.scratch}/space" if maker.in_memory else tempfile.mkdtemp(dir=f"{maker.scratch}/space")
        self._quota = None if maker.in_memory else space.Quota(self._space, maker.room)
        ours, theirs = Channel.pair()
        with children_among(None) if own_processes else contextlib.nullcontext():
            self._keeper = fork(lambda: self._keep(theirs), [theirs.fileno()], lambda why: theirs.send({"error": why}))
        theirs.close()
        answer = ours.receive() or {"error": "its first process was killed"}
        ours.close()
        if answer["error"]:
            self.close()
            raise OSError(f"could not confine the job: {answer['error']}")
        kinds = ["pid", "ipc", "mnt"] if needs.network else ["pid", "ipc", "net", "mnt"]
        self.namespaces = [os.open(f"/proc/{self._keeper}/ns/{kind}", os.O_RDONLY) for kind in kinds]
        self.folder = f"{maker.scratch}/job"
        self.folder_outside = f"/proc/{self._keeper}/root{self.folder}"

    def _keep(self, channel: Channel) -> None:
        """Builds the jail and holds it open. When this process ends, the kernel ends all others inside."""
        maker = self._maker
        linux.unshare(linux.NEW_MOUNTS | linux.NEW_IPC | (0 if self._needs.network else linux.NEW_NETWORK))
        if not self._needs.network:
            with socket.socket() as any_socket:
                fcntl.ioctl(any_socket, _SET_INTERFACE_FLAGS, struct.pack("16sH22x", b"lo", _UP))
        if maker.in_memory:
            linux.mount("tmpfs", self._space, "tmpfs", options=f"size={maker.room},mode=700")
        os.makedirs(f"{self._space}/job/tmp")
        layout = self._layout()
        View(self._space, maker.mounts, layout, maker.privileged).enter()
        for path in layout.files:
            _remove_bytecode(path)
        signal.signal(signal.SIGCHLD, signal.SIG_IGN)  # orphans need no waiting for
        channel.send({"error": None})
        while True:
            signal.pause()

    def _layout(self) -> Layout:
        needs, maker = self._needs, self._maker
        folders = {os.path.realpath(needs.cwd)}
        if not maker.privileged:
            # The kernel cannot copy up another user's folder, so the way to each likely output is laid beforehand.
            folders |= {_nearest_folder(word) for word in (*needs.mentioned, "/var/tmp") if word.startswith("/")}
            folders = {folder for folder in folders if folder == os.path.realpath(needs.cwd) or _is_ours(folder)}
        files = {os.path.realpath(path): content for path, content in needs.files.items()}
        missing = [path for path in (*files, *folders) if not os.path.lexists(path)]
        holes = {part: part for hole in maker.holes for part in _around(hole, missing)}
        for path in files:  # a hole would show the real file
            if any(is_within(path, hole) for hole in holes):
                holes[path] = f"{self._space}/file{len(holes)}"
                write_stand_in(holes[path], files[path], path)
        return Layout(files, folders, {**holes, f"{maker.scratch}/job": f"{self._space}/job"})

    def processes(self, leader: int) -> list[int]:
        inside, found = os.fstat(self.namespaces[0]).st_ino, []
        for pid in processes.all_ids():
            with contextlib.suppress(OSError):
                if pid != self._keeper and os.stat(f"/proc/{pid}/ns/pid").st_ino == inside:
                    found.append(pid)
        return sorted(found)

    def is_full(self) -> bool:
        if self._quota:
            return self._quota.is_spent()
        usage = os.statvfs(self.folder_outside)
        return min(usage.f_bfree / usage.f_blocks, usage.f_ffree / usage.f_files) < 1 - _NEARLY_FULL

    def kill(self, leader: int | None) -> None:
        signal_all([self._keeper], signal.SIGKILL)

    def close(self) -> None:
        self.kill(None)
        os.waitpid(self._keeper, 0)
        for namespace in self.namespaces:
            os.close(namespace)
        if not self._maker.in_memory:
            space.remove(self._space)


def _around(hole: str, missing: list[str]) -> list[str]:
    """The parts of a hole that can stay open when the job's `missing` paths are to appear without being made there."""
    if not any(is_within(path, hole) for path in missing):
        return [hole] if os.path.exists(hole) else []
    entries = os.scandir(hole) if os.path.isdir(hole) else ()
    return [part for entry in entries if not entry.is_symlink() for part in _around(entry.path, missing)]


def _nearest_folder(path: str) -> str:
    while not os.path.isdir(path):
        path = os.path.dirname(path)
    return os.path.realpath(path)


def _is_ours(folder: str) -> bool:
    return os.access(folder, os.W_OK) and not folder.startswith(("/proc", "/sys", "/dev"))


def _remove_bytecode(path: str) -> None:
    """Some bytecode is marked never to be checked against its source."""
    folder, name = os.path.split(path)
    if name.endswith(".py"):
        with contextlib.suppress(OSError):
            for compiled in os.listdir(f"{folder}/__pycache__"):
                if compiled.startswith(name[:-2]):
                    os.unlink(f"{folder}/__pycache__/{compiled}")
