"""Prints what one candidate costs: `python -m tests.sandbox.measure local docker`.

The sandboxes take turns, so that a busy machine slows them alike.
"""

import contextlib
import statistics
import sys
import tempfile
import time

from tests.sandbox.jobs import FAILURES, opened, script

PROGRAMS = {"empty": "", "JAX": "import jax.numpy as jnp\njnp.ones(3) + jnp.ones(4)"}
ROUNDS = {False: 60, True: 5}  # by whether the run is cold


def measure(sandboxes, job):
    seconds = {kind: [] for kind in sandboxes}
    for _ in range(ROUNDS[job.cold]):
        for kind, sandbox in sandboxes.items():
            start = time.perf_counter()
            sandbox.run(job)
            seconds[kind].append(time.perf_counter() - start)
    return ", ".join(f"{kind} {statistics.median(taken) * 1000:.0f} ms" for kind, taken in seconds.items())


if __name__ == "__main__":
    with contextlib.ExitStack() as stack:
        folder = stack.enter_context(tempfile.TemporaryDirectory())
        sandboxes = {kind: stack.enter_context(opened(kind=kind)) for kind in sys.argv[1:]}
        for name, cold in (("empty", False), ("JAX", False), ("JAX", True)):
            fields = {"preload": ("jax",), "network": False, "cold": cold, "compile_cache": not cold}
            job = script(folder, PROGRAMS[name], probes=FAILURES, **fields)
            print(f"{name}, {'cold' if cold else 'warm'}: {measure(sandboxes, job)}")
