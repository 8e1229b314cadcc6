"""`minrepro.shrink`: the command of that name, from Python."""

import os
import shlex
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Literal

from minrepro import units
from minrepro.errors import UsageError
from minrepro.launch.run import Json
from minrepro.pipeline import shrink as pipeline
from minrepro.pipeline.options import ShrinkOptions
from minrepro.pipeline.progress import Observer
from minrepro.pipeline.request import control_of
from minrepro.predicates.checks import Candidate
from minrepro.predicates.choose import FailureOptions
from minrepro.sandbox.choose import SandboxOptions

Word = str | os.PathLike[str]


def shrink(
    command: str | Sequence[Word],
    *,
    out: Word = ShrinkOptions.out,
    overwrite: bool = False,
    budget: str | float | None = None,
    error: str | None = None,
    graphs: int | None = None,
    function: str | None = None,
    nan: bool = False,
    inf: bool = False,
    profile_lacks: str | None = None,
    differs_with: str | None = None,
    nondeterministic: bool = False,
    rtol: float = FailureOptions.rtol,
    atol: float = FailureOptions.atol,
    hang: str | float | None = None,
    check: str | Callable[[Candidate], bool] | None = None,
    passes_with: str | None = None,
    keep: str | Sequence[str] = (),
    include: str | Sequence[str] = (),
    only: Literal["settings"] | None = None,
    timeout: str | float | None = None,
    memory: str | int | None = None,
    seed: int = 0,
    sandbox: Literal["local", "docker", "slurm", "ssh"] = "local",
    jobs: int | None = None,
    accelerator: Literal["cpu", "gpu", "tpu"] | None = None,
    allow_write: Word | Sequence[Word] = (),
    image: str | None = None,
    mount: Word | Sequence[Word] = (),
    srun_args: str = "",
    hosts: str | Sequence[str] = (),
    ranks: int = 1,
    cwd: Word | None = None,
    env: Mapping[str, str] | None = None,
    observer: Observer | None = None,
) -> dict[str, Json]:
    """Shrink a failing launch, write the result to `out`, and return its report.

    The keywords are the flags of `minrepro shrink`. Times are seconds or text like "10m", and `memory` is bytes or text
    like "8G". A `command` that is one string is split as a shell would. `cwd` and `env` are as for `subprocess.run`.
    Raises `NoFailureError`, `UsageError` or `SandboxError` where the command would exit with 1, 2 or 3.
    """
    if only not in (None, "settings"):
        raise UsageError(f"only can be 'settings' or None; got {only!r}.")
    options = ShrinkOptions(
        failure=FailureOptions(
            error=error,
            graphs=graphs,
            function=function,
            nan=nan,
            inf=inf,
            profile_lacks=profile_lacks,
            differs=differs_with is not None,
            rtol=rtol,
            atol=atol,
            nondeterministic=nondeterministic,
            hang=None if hang is None else units.seconds(hang, "hang"),
            check=check,
        ),
        sandbox=SandboxOptions(
            kind=sandbox,
            jobs=jobs,
            accelerator=accelerator,
            image=image,
            mounts=_each(mount),
            allow_write=_each(allow_write),
            srun_args=srun_args,
            hosts=_each(hosts.split(",") if isinstance(hosts, str) else hosts),
            ranks=ranks,
        ),
        out=Path(out),
        overwrite=overwrite,
        passes_with=control_of(passes_with, differs_with),
        keep=_each(keep),
        include=_each(include),
        only=only,
        budget=None if budget is None else units.seconds(budget, "budget"),
        timeout=None if timeout is None else units.seconds(timeout, "timeout"),
        memory=None if memory is None else units.size(memory, "memory"),
        seed=seed,
    )
    folder = None if cwd is None else os.fspath(cwd)
    return pipeline.shrink(_words(command), options, observer or Observer(), cwd=folder, environ=env)


def _each(values: Word | Sequence[Word]) -> tuple[str, ...]:
    return tuple(os.fspath(value) for value in ([values] if isinstance(values, str | os.PathLike) else values))


def _words(command: str | Sequence[Word]) -> list[str]:
    try:
        return shlex.split(command) if isinstance(command, str) else list(_each(command))
    except ValueError as problem:
        raise UsageError(f"The command can't be split into words: {problem}. Give it as a list.") from None
