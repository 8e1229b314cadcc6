"""How long to wait and how often to repeat. Arithmetic only."""

import math
from dataclasses import dataclass

SLOWDOWN = 4.0  # a candidate shares the cores with others, and may get further than the original did
GRACE_SECONDS = 3.0  # a run of a few milliseconds says nothing about the next
NOISE = 1.5  # two runs of one program differ by less
STUCK_AFTER = 1.5  # of a healthy run; a candidate that is merely slow has a slow control, and is refused for that
STUCK_GRACE_SECONDS = 1.0
IDLE_SECONDS = 0.3  # a deadlock uses no CPU, and work that goes on seldom pauses for so long
MEMORY_GROWTH = 4
MEMORY_GRACE = 2 << 30

EXPECTED_AT_FIRST = 2.0  # failures; a candidate as flaky as the original is dropped wrongly one time in seven
CONFIRMATIONS = 4  # failures before a candidate is accepted
DOUBT = 0.05  # the chance that a series of like runs is luck
NEARLY_ALWAYS = 0.9
TOLERATED_DECAY = 0.75  # of the original's rate; the bar is never lowered, so losses do not add up


def timeout_after(seconds: float) -> float:
    return SLOWDOWN * seconds + GRACE_SECONDS


def no_slower(seconds: float) -> float:
    return NOISE * seconds + GRACE_SECONDS


def wait_for_hang(control_seconds: float, asked: float) -> float:
    """A control shows how long a healthy run takes. The result is still verified for as long as was asked."""
    return min(asked, STUCK_AFTER * control_seconds + STUCK_GRACE_SECONDS)


def memory_after(peak: int) -> int:
    return MEMORY_GROWTH * peak + MEMORY_GRACE


@dataclass(frozen=True)
class Repeats:
    """For a failure that shows in the share `rate` of the original's runs."""

    rate: float

    def decide(self, failed: int, runs: int) -> bool | None:
        """Whether the candidate fails as often as the original; None while more runs are needed.

        One that always fails is refused too: an edit has put a recorded value in the place of the cause.
        """
        if failed >= CONFIRMATIONS:
            if failed < runs or self.rate > NEARLY_ALWAYS:
                return True
            return False if self.rate**runs < DOUBT else None
        if failed == 0 and runs >= math.ceil(EXPECTED_AT_FIRST / self.rate):
            return False
        most = math.ceil(CONFIRMATIONS / (self.rate * TOLERATED_DECAY))
        return False if failed + most - runs < CONFIRMATIONS else None

    @property
    def runs_to_pass(self) -> int:
        """A candidate that has not failed in so many runs does not have the failure."""
        return math.ceil(math.log(DOUBT) / math.log(1 - min(self.rate, NEARLY_ALWAYS)))
