"""From what the user asked for to a predicate."""

import math
import re
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from minrepro.errors import UsageError
from minrepro.predicates.base import Predicate
from minrepro.predicates.failing import Failing


@dataclass(frozen=True)
class Candidate:
    folder: Path
    stdout: str
    stderr: str
    status: int


@dataclass(frozen=True)
class FailureOptions:
    """All that are set must hold. With none, the failure is whatever ends the command badly.

    `differs` compares a launch with its control. `hang` is in seconds. `check` is a shell command that exits with 0,
    or a callable that returns true, while a candidate still fails.
    """

    error: str | None = None
    graphs: int | None = None
    function: str | None = None
    nan: bool = False
    inf: bool = False
    profile_lacks: str | None = None
    differs: bool = False
    rtol: float = 1e-5
    atol: float = 1e-8
    nondeterministic: bool = False
    hang: float | None = None
    check: str | Callable[[Candidate], bool] | None = None


def choose_predicate(options: FailureOptions) -> Predicate:
    _validate(options)
    return Failing(None if options.error is None else _pattern("--error", options.error))


def _validate(options: FailureOptions) -> None:
    if options.graphs is not None and options.graphs < 1:
        raise UsageError("--graphs is how many compiles are still healthy, so it must be 1 or more.")
    if options.function is not None and options.graphs is None:
        raise UsageError("--function picks the function whose compiles are counted. Add --graphs N.")
    if options.hang is not None and not 0 < options.hang < math.inf:
        raise UsageError("--hang must be a number of seconds above 0.")
    for flag, tolerance in (("--rtol", options.rtol), ("--atol", options.atol)):
        if not 0 <= tolerance < math.inf:
            raise UsageError(f"{flag} must be a number, 0 or above.")
    if isinstance(options.check, str) and not options.check.strip():
        raise UsageError("--check is empty. Give a command that exits with 0 while the candidate still fails.")
    if options.hang is not None and options.error is not None:
        raise UsageError("A run cannot both hang and end with an error. Use --hang or --error.")


def _pattern(flag: str, text: str) -> re.Pattern[str]:
    if not text:
        raise UsageError(f"{flag} is empty, and so would match anything. Give a regular expression.")
    try:
        return re.compile(text, re.MULTILINE)
    except (re.error, OverflowError) as error:
        raise UsageError(
            f"{flag} is not a valid regular expression: {error}. To match the text as it is, use '{re.escape(text)}'."
        ) from None
