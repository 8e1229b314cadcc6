"""Keeps the best verified script, and the way back to it from a launch that fails only in a forked process."""

from collections.abc import Callable

from minrepro.launch.launch import Launch
from minrepro.pipeline.verify import Verified, Verifier
from minrepro.search.size import tokens_of

REMEMBER_AT = 0.8  # of the size of the last launch that we could go back to


class Saving:
    """`on_save` is called after each launch that has been verified."""

    def __init__(self, verifier: Verifier, on_save: Callable[[], None]) -> None:
        self._verifier, self._on_save = verifier, on_save
        self.saved: Verified | None = None
        self.made_of: Launch | None = None  # what `saved` was made of, if it needs no more checks
        self._way_back: list[Launch] = []

    def remember(self, launch: Launch) -> None:
        if not self._way_back or tokens_of(launch) <= tokens_of(self._way_back[-1]) * REMEMBER_AT:
            self._way_back.append(launch)

    def save(self, launch: Launch, *, as_shared: bool = True) -> bool:
        verified = self._verifier.verify(launch, as_shared=as_shared)
        if verified:
            self.saved, self.made_of = verified, launch if as_shared else None
            self._on_save()
        return verified is not None

    def go_back(self) -> Launch | None:
        """Saves and returns the last of the remembered launches that holds cold, and forgets them all."""
        way_back, self._way_back = self._way_back, []
        good, bad = -1, len(way_back)
        while bad - good > 1:
            middle = (good + bad) // 2
            good, bad = (middle, bad) if self.save(way_back[middle]) else (good, middle)
        return way_back[good] if good >= 0 else None
