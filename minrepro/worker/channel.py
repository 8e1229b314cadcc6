"""JSON lines, and open files, between the worker's processes."""

import json
import os
import resource
import select
import socket
from collections.abc import Sequence
from typing import Any

Message = dict[str, Any]
_MOST_FILES = 8  # a job's channel, its two outputs and its namespaces


def readable(descriptors: Sequence[int], seconds: float | None) -> list[int]:
    poll = select.poll()
    for descriptor in descriptors:
        poll.register(descriptor, select.POLLIN)
    return [descriptor for descriptor, _ in poll.poll(seconds and seconds * 1000)]


def ending(status: int, usage: resource.struct_rusage) -> Message:
    """What `wait4` says of a job."""
    return {
        "status": os.waitstatus_to_exitcode(status),
        "peak": usage.ru_maxrss,
        "cpu": usage.ru_utime + usage.ru_stime,
    }


class Channel:
    """Reads no further than the end of a message, so that `select` stays truthful."""

    def __init__(self, connection: socket.socket) -> None:
        self.socket = connection

    @classmethod
    def pair(cls) -> tuple["Channel", "Channel"]:
        one, other = socket.socketpair()
        return cls(one), cls(other)

    @classmethod
    def at(cls, descriptor: int) -> "Channel":
        connection = socket.socket(fileno=descriptor)
        connection.set_inheritable(False)
        connection.settimeout(None)
        return cls(connection)

    def fileno(self) -> int:
        return self.socket.fileno()

    def close(self) -> None:
        self.socket.close()

    def send(self, message: Message) -> None:
        self.socket.sendall(json.dumps(message).encode() + b"\n")

    def receive(self) -> Message | None:
        """None when the other end has gone."""
        line = b""
        while not line.endswith(b"\n"):
            try:
                waiting = self.socket.recv(1 << 16, socket.MSG_PEEK)
            except ConnectionError:
                return None
            if not waiting:
                return None
            line += self.socket.recv(waiting.find(b"\n") + 1 or len(waiting))
        try:  # a damaged candidate may have written to this descriptor
            message: Message = json.loads(line[max(line.find(b'{"'), 0) :])
        except ValueError:
            return self.receive()
        return message if isinstance(message, dict) else self.receive()

    def send_files(self, tag: bytes, descriptors: Sequence[int]) -> None:
        socket.send_fds(self.socket, [tag], descriptors)

    def receive_files(self) -> tuple[bytes, list[int]]:
        """The tag is empty when the other end has gone."""
        try:
            tag, descriptors, _, _ = socket.recv_fds(self.socket, 1, _MOST_FILES)
        except ConnectionError:
            return b"", []
        return tag, descriptors
