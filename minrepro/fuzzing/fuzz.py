"""`minrepro.fuzz`: the command of that name, from Python."""

import os
import shlex
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Literal

from minrepro import units
from minrepro.errors import UsageError
from minrepro.fuzzing.options import DEFAULT_OUT, FuzzObserver, FuzzOptions
from minrepro.fuzzing.run import run_fuzz
from minrepro.fuzzing.spec import Source, Vary
from minrepro.launch.run import Json
from minrepro.pipeline.options import ShrinkOptions
from minrepro.pipeline.request import control_of
from minrepro.predicates.checks import Candidate
from minrepro.predicates.choose import FailureOptions
from minrepro.sandbox.choose import SandboxOptions

Word = str | os.PathLike[str]


def fuzz(
    command: str | Sequence[Word],
    *,
    vary: Vary = (),
    space: Source | None = None,
    constraint: str | Sequence[str] = (),
    reject: str | Sequence[str] = (),
    max_examples: int | None = None,
    shrink: bool = True,
    out: Word = DEFAULT_OUT,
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
    observer: FuzzObserver | None = None,
) -> dict[str, Json]:
    """Run a command over a space of configs, write what breaks to `out`, and return the report.

    The keywords are the flags of `minrepro fuzz`, and are written as for `minrepro.shrink`. `vary` may also be a dict
    from names to lists or Hypothesis strategies, and `space` a strategy of dicts. In a test:

        assert not minrepro.fuzz("python train.py", vary={"--tp": [1, 2, 4]}, shrink=False)["findings"]
    """
    common = ShrinkOptions(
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
        passes_with=control_of(passes_with, differs_with),
        keep=_each(keep),
        include=_each(include),
        budget=None if budget is None else units.seconds(budget, "budget"),
        timeout=None if timeout is None else units.seconds(timeout, "timeout"),
        memory=None if memory is None else units.size(memory, "memory"),
        seed=seed,
    )
    stated = vary if isinstance(vary, Mapping) else _each(vary)
    options = FuzzOptions(stated, space, _each(constraint), _each(reject), max_examples, shrink, common)
    return run_fuzz(_words(command), options, observer or FuzzObserver(), None if cwd is None else os.fspath(cwd), env)


def _each(values: Word | Sequence[Word]) -> tuple[str, ...]:
    return (os.fspath(values),) if isinstance(values, str | os.PathLike) else tuple(os.fspath(each) for each in values)


def _words(command: str | Sequence[Word]) -> list[str]:
    try:
        return shlex.split(command) if isinstance(command, str) else list(_each(command))
    except ValueError as problem:
        raise UsageError(f"The command can't be split into words: {problem}. Give it as a list.") from None
