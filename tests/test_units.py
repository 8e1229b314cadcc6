import pytest

from minrepro import units
from minrepro.errors import UsageError


@pytest.mark.parametrize(
    ("text", "seconds"),
    [("90", 90), ("1.5s", 1.5), ("10m", 600), ("1h30m", 5400), ("2H", 7200), ("500ms", 0.5), (7, 7)],
)
def test_durations(text, seconds):
    assert units.seconds(text, "--budget") == seconds


@pytest.mark.parametrize("text", ["", "0", "-5s", "ten", "10x", "m", "1h30", "nan", "inf", "9" * 400, -1, float("nan")])
def test_bad_durations(text):
    with pytest.raises(UsageError, match="--budget takes a time"):
        units.seconds(text, "--budget")


@pytest.mark.parametrize(("text", "size"), [("8G", 8 << 30), ("512mb", 512 << 20), ("1.5GiB", 3 << 29), (4096, 4096)])
def test_sizes(text, size):
    assert units.size(text, "--memory") == size


@pytest.mark.parametrize("text", ["", "8", "0G", "-1G", "G", "8X", 0])
def test_bad_sizes(text):
    with pytest.raises(UsageError, match="--memory takes a size"):
        units.size(text, "--memory")


def test_clock():
    assert [units.clock(seconds) for seconds in (0, 61.9, 3725)] == ["0:00", "1:01", "1:02:05"]
