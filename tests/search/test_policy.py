import random

import pytest

from minrepro.search.policy import Repeats


def share_accepted(repeats, rate, rng):
    def is_accepted():
        failed = runs = 0
        while (decided := repeats.decide(failed, runs)) is None:
            failed += rng.random() < rate
            runs += 1
        return decided

    return sum(is_accepted() for _ in range(1000)) / 1000


@pytest.mark.parametrize("rate", [0.1, 0.4, 0.8])
def test_a_candidate_as_flaky_as_the_original_is_kept_and_a_much_rarer_one_is_not(rate):
    rng = random.Random(0)
    assert share_accepted(Repeats(rate), rate, rng) > 0.6
    assert share_accepted(Repeats(rate), rate / 5, rng) < 0.05


def test_a_candidate_that_always_fails_has_lost_the_cause():
    assert share_accepted(Repeats(0.4), 1.0, random.Random(0)) == 0


def test_a_candidate_that_never_fails_is_dropped_cheaply():
    assert [Repeats(0.5).decide(0, runs) for runs in (3, 4)] == [None, False]
