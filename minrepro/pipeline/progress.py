"""How a shrink tells whoever is watching what it does."""

from typing import NamedTuple


class Progress(NamedTuple):
    stage: str
    tokens: int
    settings: int
    runs: int
    seconds: float


class Observer:
    """Shows nothing. Its methods may be called from any thread."""

    def locked(self, summary: str) -> None:
        """The failure that will be kept."""

    def note(self, text: str) -> None:
        """Something that the user should know."""

    def progress(self, progress: Progress) -> None:
        """After each run, and when a stage begins."""
