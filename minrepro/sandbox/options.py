"""Where candidates run, and on what."""

from dataclasses import dataclass


@dataclass(frozen=True)
class SandboxOptions:
    """`kind` is local, docker, slurm or ssh. `jobs` and `accelerator` follow from the hardware where they are None.

    A mount is `PATH` or `HOST_PATH:PATH`. `ranks` copies of the command make one run; with ssh, each host is a rank.
    """

    kind: str = "local"
    jobs: int | None = None
    accelerator: str | None = None
    image: str | None = None
    mounts: tuple[str, ...] = ()
    allow_write: tuple[str, ...] = ()
    srun_args: str = ""
    hosts: tuple[str, ...] = ()
    ranks: int = 1
