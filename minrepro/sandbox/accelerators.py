"""Which devices a job gets, how it is held to them, and which of its failures are the device's."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from minrepro.errors import SandboxError, UsageError
from minrepro.launch.run import Job, Json, Run

# Run in the user's environment: whether anything there can drive the devices.
FIND_PLUGINS = (
    "import importlib.metadata as m; print(*((d.metadata['Name'] or '').lower().replace('_', '-')"
    " for d in m.distributions()))"
)
_PLUGINS = {"tpu": re.compile(r"\blibtpu"), "gpu": re.compile(r"\bjax-cuda\d+-|\bnvidia-cudnn")}
VISIBLE = {"gpu": "CUDA_VISIBLE_DEVICES", "tpu": "TPU_VISIBLE_CHIPS"}
# With the platform named, JAX raises where it would otherwise warn and go on with the CPU.
_PINS = {
    "cpu": {"JAX_PLATFORMS": "cpu", "PJRT_DEVICE": "CPU", "CUDA_VISIBLE_DEVICES": ""},
    "gpu": {"JAX_PLATFORMS": "cuda,cpu"},
    "tpu": {"JAX_PLATFORMS": "tpu,cpu", "PJRT_DEVICE": "TPU"},
}
_CHIP_BOUNDS = {1: "1,1,1", 2: "1,2,1", 4: "2,2,1"}  # the parts into which libtpu can divide a host
_DEVICE_TROUBLE = re.compile(
    r"TPU is already in use|libtpu multi-process lockfile|libtpu\.so already in use|TPU initialization failed"
    r"|Failed to initialize TPU system|Couldn't open iommu group|open\(/dev/(vfio|accel)"
    r"|Unable to initialize backend '(tpu|cuda)'|CUDA backend failed to initialize|CUDA_ERROR_DEVICE_UNAVAILABLE"
    r"|busy or unavailable|Falling back to cpu"
)
_THE_LAUNCH_S_OWN = re.compile(r"INVALID_ARGUMENT|[Uu]nknown (command line )?flag")


@dataclass(frozen=True)
class Hardware:
    """What one rank of a worker has. `has_devices` is true even where they are not to be used."""

    kind: str
    devices: tuple[str, ...]
    has_devices: bool
    is_restricted: bool = False  # the worker was given only some of its host's devices

    @classmethod
    def choose(cls, asked: str | None, facts: Mapping[str, Json], installed: str | None) -> "Hardware":
        """`installed` is what `FIND_PLUGINS` printed, if it was asked."""
        found = {"tpu": tuple(facts["tpus"]), "gpu": tuple(facts["gpus"])}
        usable = [kind for kind in found if found[kind] and (installed is None or _PLUGINS[kind].search(installed))]
        kind = asked or next(iter(usable), "cpu")
        if kind != "cpu" and not found[kind]:
            raise SandboxError(
                f"--accelerator {kind}: no {kind.upper()} is visible where the candidates run. "
                "Run where there is one, or leave the flag out."
            )
        return cls(kind, found.get(kind, ()), any(found.values()), VISIBLE.get(kind) in facts["env"])

    def share(self, slots: int) -> int:
        """How many devices each of `slots` jobs gets."""
        each = len(self.devices) // slots
        if not each or (self.kind == "tpu" and slots > 1 and each not in _CHIP_BOUNDS):
            raise UsageError(
                f"{len(self.devices)} {self.kind.upper()} devices cannot be divided among --jobs {slots}. Lower --jobs."
            )
        return each

    def is_used_by(self, job: Job) -> bool:
        asks_for_cpu = job.env.get("JAX_PLATFORMS") == "cpu" or job.env.get("PJRT_DEVICE") == "CPU"
        return self.kind != "cpu" and not job.on_cpu and not asks_for_cpu

    def take(self, job: Job, count: int, free: set[str]) -> tuple[str, ...] | None:
        """None if it must wait. A launch that names its devices gets those. Neighbours are taken together."""
        if named := job.env.get(VISIBLE[self.kind]):
            wanted = set(named.split(","))
            if wanted != set(self.devices):
                own = tuple(wanted) if wanted <= set(self.devices) else self.devices
                return own if free.issuperset(own) else None
        if self.kind == "tpu" and count not in _CHIP_BOUNDS:
            count = len(self.devices)
        count = min(count, len(self.devices))
        groups = [self.devices[start : start + count] for start in range(0, len(self.devices) - count + 1, count)]
        return next((group for group in groups if free.issuperset(group)), None)

    def variables(self, job: Job, taken: Sequence[str]) -> dict[str, str]:
        if not taken:
            return dict(_PINS["cpu"]) if self.has_devices else {}
        variables = {name: value for name, value in _PINS[self.kind].items() if not job.env.get(name)}
        named = job.env.get(VISIBLE[self.kind], "").split(",")
        is_part = len(taken) < len(self.devices)
        if (is_part or self.is_restricted) and set(named) != set(taken):
            variables[VISIBLE[self.kind]] = ",".join(taken)
            if self.kind == "tpu" and len(taken) in _CHIP_BOUNDS:
                variables |= {
                    "TPU_CHIPS_PER_PROCESS_BOUNDS": _CHIP_BOUNDS[len(taken)],
                    "TPU_PROCESS_BOUNDS": "1,1,1",
                    "ALLOW_MULTIPLE_LIBTPU_LOAD": "1",
                }
        return variables


def device_trouble(run: Run) -> str | None:
    """The line that shows that the device, not the program, was at fault."""
    for line in run.stderr.splitlines() if _DEVICE_TROUBLE.search(run.stderr) else ():
        trouble = _DEVICE_TROUBLE.search(line)
        if trouble and (run.status or trouble[0] == "Falling back to cpu") and not _THE_LAUNCH_S_OWN.search(line):
            return line.strip()
    return None
