import pytest

from minrepro.predicates.base import Verdict

pytestmark = pytest.mark.slow  # each run waits out its time


def test_a_wait_must_be_the_same_wait(bench):
    locked = bench.lock(
        """
        import queue
        batches, done = queue.Queue(), True
        while not done:
            batches.put(0)
        batches.get()
        """,
        hang=2,
    )
    assert (locked.facts["reason"], locked.facts["where"]) == ("waits", "main.py:5")
    assert locked.judge({"True": "False", "queue.Queue()": "queue.Queue(1)"}) is Verdict.TIMEOUT
    assert locked.judge({"batches.put(0)": "pass"}) is Verdict.OTHER
    assert locked.shown().timed_out


def test_a_loop_keeps_its_way_out(bench):
    locked = bench.lock(
        """
        import time
        scale = 1.0
        while scale != 0.3:
            time.sleep(0.01)
            scale -= 0.1
        """,
        hang=2,
    )
    assert locked.judge({"time.sleep(0.01)": ""}) is Verdict.SAME
    assert locked.judge({"scale -= 0.1": ""}) is Verdict.OTHER
    assert "does not hang" in bench.absence("pass", hang=60)
