"""What later commands need to know about a result, and nobody else should: it lies in the private folder."""

import json
from contextlib import suppress
from dataclasses import asdict, dataclass
from pathlib import Path

PRIVATE = ".minrepro"
FORMAT = 1
_NAME = "result.json"


@dataclass(frozen=True)
class Local:
    """`check` is kept here since it runs outside the sandbox, and a report may come from anyone."""

    python: str | None = None
    check: str | None = None
    repo: str | None = None
    template: str | None = None


def read_local(out: Path) -> Local:
    """A folder that was shared has none."""
    with suppress(OSError, ValueError, TypeError, KeyError):
        stored = json.loads((out / PRIVATE / _NAME).read_bytes())
        if stored["format"] == FORMAT:
            return Local(**stored["local"])
    return Local()


def write_local(out: Path, local: Local) -> None:
    (out / PRIVATE).mkdir(mode=0o700, exist_ok=True)
    path = out / PRIVATE / _NAME
    path.touch(mode=0o600)
    path.write_text(json.dumps({"format": FORMAT, "local": asdict(local)}))
