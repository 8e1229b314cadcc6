"""Runs one job: warm if it can be, and again on another server if the child finds that it needs one."""

import contextlib
import json
import os
import resource
import signal
import threading
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

from . import program
from .channel import Channel, Message
from .jail import Jail, Needs, enter, fork
from .monitor import Caller, Monitor
from .replay import Variables
from .servers import Interpreter, Server, Servers, Wish
from .watching import JOB_VARIABLE, ORDERS

MOST_WARM_ATTEMPTS = 4  # a program that sets variables between its imports objects once for each
_STARTUP = os.path.join(os.path.dirname(os.path.abspath(__file__)), "startup")
_NOT_FOUND, _NOT_EXECUTABLE = 127, 126  # as a shell has them


@dataclass(frozen=True)
class JobRunner:
    make_jail: Callable[[Needs], Jail]
    servers: Servers
    cache: str

    def run(self, job: Message, files: Mapping[str, bytes], caller: Caller) -> Message:
        """`job` has the fields of `launch.run.Job`, and `variables`, which the sandbox lays over its environment."""
        if job["compile_cache"]:
            job["variables"] |= {
                "JAX_COMPILATION_CACHE_DIR": self.cache,
                "JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS": "0",
            }
        env = {**job["env"], **job["variables"]}
        words = [part for word in (*job["argv"], *env.values()) for part in word.replace("=", ":").split(":")]
        needs = Needs(job["cwd"], files, words, job["network"])
        command = None if job["cold"] else program.parse(job["argv"])
        interpreter = command and Interpreter.of(command, env, job["cwd"])
        edited = [os.path.realpath(path) for path in files if path.endswith(".py")]
        demands: Variables = {}
        for _ in range(MOST_WARM_ATTEMPTS if interpreter else 0):
            assert interpreter
            wish = Wish(interpreter, env, job["cwd"], job["preload"], job["network"], demands)
            if not (server := self.servers.find(wish, edited, caller.cancelled)):
                break
            result = self._attempt(job, needs, server, caller)
            if result.get("fault") == "the fork server was killed":
                server.ready = False
            elif "needs" not in result:
                self.servers.served(server)
                return {**result, "warm": True}
            elif result["needs"] is None:
                break
            else:
                demands = {**demands, **result["needs"]}
        return self._attempt(job, needs, None, caller)

    def _attempt(self, job: Message, needs: Needs, server: Server | None, caller: Caller) -> Message:
        with contextlib.ExitStack() as stack:
            jail = self.make_jail(needs)
            stack.callback(jail.close)
            order = _order(job, jail, warm=server is not None)
            pipes, outputs = zip(os.pipe(), os.pipe(), strict=True)
            for pipe in pipes:
                stack.callback(os.close, pipe)
            try:
                channel = server.run([*outputs, *jail.namespaces]) if server else _start_cold(order, outputs, jail)
            finally:
                for output in outputs:
                    os.close(output)
            stack.callback(channel.close)
            if server:
                with contextlib.suppress(OSError):
                    channel.send(order)
            return Monitor({**job, "watched": JOB_VARIABLE in order["env"]}, jail, channel, pipes, caller).watch()


def _order(job: Message, jail: Jail, warm: bool) -> Message:
    given = {name: jail.inward(value) for name, value in job["env"].items() if name != JOB_VARIABLE}
    if "PYTHONPATH" in given:  # an environment that was copied from an earlier job
        given["PYTHONPATH"] = ":".join(entry for entry in given["PYTHONPATH"].split(":") if entry != _STARTUP)
    ours = {**job["variables"], **jail.variables, "TMPDIR": f"{jail.folder}/tmp"}
    if job["probes"] or jail.redirects or warm or not job["alone"]:
        ours[JOB_VARIABLE] = jail.folder
        ours["PYTHONPATH"] = ":".join(filter(None, (_STARTUP, given.get("PYTHONPATH"))))
        replaced = {name: [value, job["env"].get(name)] for name, value in ours.items()}
        with open(f"{jail.folder_outside}/{ORDERS}", "w") as file:
            file.write(json.dumps({"probes": job["probes"], "redirects": jail.redirects, "replaced": replaced}))
    argv = [jail.inward(word) for word in job["argv"]]
    return {"argv": argv, "cwd": jail.inward(job["cwd"]), "env": {**given, **ours}, "writable": jail.writable}


def _start_cold(order: Message, outputs: Sequence[int], jail: Jail) -> Channel:
    """Answers as a fork server does."""
    ours, theirs = Channel.pair()

    def become_job() -> None:
        enter(order, outputs, jail.namespaces)
        for number in (signal.SIGINT, signal.SIGPIPE, signal.SIGXFSZ):
            signal.signal(number, signal.SIG_DFL)
        try:
            os.execvpe(order["argv"][0], order["argv"], order["env"])
        except OSError as error:
            os.write(2, os.fsencode(f"{order['argv'][0]}: {error.strerror}\n"))
            os._exit(_NOT_FOUND if isinstance(error, FileNotFoundError) else _NOT_EXECUTABLE)

    def wait(pid: int) -> None:
        _, status, usage = os.wait4(pid, 0)
        with contextlib.suppress(OSError):
            theirs.send({"status": os.waitstatus_to_exitcode(status), "peak": usage.ru_maxrss})
        theirs.close()

    keep = [theirs.fileno(), *outputs, *jail.namespaces]
    with jail.bearing_children():
        pid = fork(become_job, keep, lambda error: theirs.send({"error": f"could not start the job: {error}"}))
    theirs.send({"pid": pid})
    threading.Thread(target=wait, args=(pid,), daemon=True).start()
    return ours


def forbid_core_dumps() -> None:
    """A crash is often the failure itself, and each dump would take seconds."""
    resource.setrlimit(resource.RLIMIT_CORE, (0, resource.getrlimit(resource.RLIMIT_CORE)[1]))
