"""Takes examples from a Hypothesis strategy ahead of time, so that they can run in parallel."""

import tempfile
from typing import TypeVar

from hypothesis import HealthCheck, Phase, Verbosity, configuration, given, seed, settings
from hypothesis.errors import HypothesisException
from hypothesis.strategies import SearchStrategy

from minrepro.errors import UsageError

T = TypeVar("T")


def draw(strategy: SearchStrategy[T], count: int, random_seed: int) -> list[T]:
    """At most `count`, and the same ones for the same seed."""
    drawn: list[T] = []

    @seed(random_seed)
    @settings(
        max_examples=count,
        database=None,
        deadline=None,
        derandomize=False,
        phases=[Phase.generate],
        suppress_health_check=list(HealthCheck),
        verbosity=Verbosity.quiet,
    )
    @given(strategy)
    def collect(example: T) -> None:
        drawn.append(example)

    # Hypothesis keeps caches in the current folder, which is the user's project.
    home = getattr(configuration, "__hypothesis_home_directory", None)
    with tempfile.TemporaryDirectory(prefix="minrepro-") as scratch:
        configuration.set_hypothesis_home_dir(scratch)
        try:
            collect()
        except HypothesisException as error:
            raise UsageError(f"Hypothesis can draw nothing from the space: {error}") from None
        except Exception as error:
            raise UsageError(f"A strategy of the space raised {type(error).__name__}: {error}") from error
        finally:
            configuration.set_hypothesis_home_dir(home)
    return drawn
