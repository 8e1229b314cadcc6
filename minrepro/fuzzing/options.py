"""Everything that a fuzz run can be asked, and how it tells whoever is watching."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from minrepro.fuzzing.spec import Source, Vary
from minrepro.pipeline.options import ShrinkOptions
from minrepro.pipeline.progress import Observer

DEFAULT_OUT = Path("minrepro-fuzz")


@dataclass(frozen=True)
class FuzzOptions:
    """`common` holds what a shrink is asked too; its `out` and `budget` are those of the whole run."""

    vary: Vary = ()
    space: Source | None = None
    constraints: tuple[str, ...] = ()
    reject: tuple[str, ...] = ()
    max_examples: int | None = None
    shrink: bool = True
    common: ShrinkOptions = field(default_factory=lambda: ShrinkOptions(out=DEFAULT_OUT))


class Sighting(NamedTuple):
    summary: str
    configs: int
    condition: str


class FuzzProgress(NamedTuple):
    """`counts` is by result: passed, failed, rejected and other. `pairs` is how many are covered, and of how many."""

    counts: dict[str, int]
    limit: int
    pairs: tuple[int, int]
    findings: list[Sighting]
    seconds: float


class FuzzObserver(Observer):
    """Shows nothing. It also hears of each shrink, as the observer of that shrink."""

    def inferred(self, space: str, path: Path) -> None:
        """The space that will be used, as TOML, and where it was saved."""

    def explored(self, progress: FuzzProgress) -> None:
        """After each config."""

    def shrinking(self, name: str) -> None:
        """The search is over, and this finding is next."""
