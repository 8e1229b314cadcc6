"""The search, against scripts that are plain functions from a config to how it ends."""

import random
from pathlib import Path

import pytest
from hypothesis import strategies as st

from minrepro.fuzzing.campaign import Campaign
from minrepro.fuzzing.condition import condition_text
from minrepro.fuzzing.outcome import Outcome
from minrepro.fuzzing.space import Space
from minrepro.fuzzing.spec import read_spec
from minrepro.fuzzing.values import typed

LARGE = [f"{name}=0..3" for name in "abcdefg"]  # 16,384 configs


def explore(vary, script, limit=100, seed=0, constraints=(), source=None, slots=1):
    space = Space(read_spec(vary, source, constraints), seed)
    ran = []

    def run_all(configs):
        for config in configs:
            assert space.admits(config)
            assert config not in ran
            ran.append(config)
            end = script(**{name.lstrip("-"): typed(value) for name, value in space.named(config).items()})
            yield Outcome("rejected" if end == "refused" else "failed" if end else "passed", end or "")

    campaign = Campaign(space, next(space.every_config()), run_all, lambda: None)
    campaign.explore(limit, slots, lambda: True)
    return campaign


def conditions(campaign):
    return {group.outcome.summary: condition_text(group.clauses) for group in campaign.of("failed")}


def test_a_small_space_is_covered_and_each_bug_has_its_condition():
    def script(scan, tp, other):
        return "gather" if not scan and tp == 1 else "key" if scan and tp > 1 else None

    campaign = explore(["--scan=True,False", "--tp=1,2,4,8", "other=x,y,z"], script)
    assert len(campaign.history) == 24
    assert conditions(campaign) == {"gather": "scan=False and tp=1", "key": "scan=True and tp>1"}
    key = next(group for group in campaign.groups if group.outcome.summary == "key")
    assert campaign.example(key) == ("True", "2", "x")
    assert campaign.passing_near(("False", "1", "x"))[0] == ("True", "1", "x")


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.slow
def test_a_planted_pair_is_found_early_and_stated_exactly(seed):
    chance = random.Random(seed)
    needle = {name: chance.randrange(4) for name in sorted(chance.sample("abcdefg", 2))}
    campaign = explore(LARGE, lambda **config: "bug" if needle.items() <= config.items() else None, 32, seed)
    assert conditions(campaign) == {"bug": " and ".join(f"{name}={value}" for name, value in needle.items())}
    assert len(campaign.history) <= 32 + 25


@pytest.mark.slow
def test_pairs_are_covered_in_little_more_than_the_fewest_runs():
    assert explore(LARGE, lambda **config: None, limit=32).plan.coverage == (336, 336)


@pytest.mark.slow
def test_a_common_failure_and_refusals_do_not_hide_a_rare_bug():
    def script(a, b, c, d, **others):
        return "refused" if a > 1 else "common" if b != 0 else "rare" if (c, d) == (3, 2) else None

    assert conditions(explore(LARGE, script)) == {"common": "b>0", "rare": "c=3 and d=2"}


@pytest.mark.slow
def test_the_seed_decides_the_configs_and_the_number_of_jobs_does_not():
    def runs(seed, slots):
        return list(explore(LARGE, lambda a, b, **_: "bug" if a == b == 1 else None, 16, seed, slots=slots).history)

    assert runs(1, 1) == runs(1, 4) != runs(2, 1)


@pytest.mark.parametrize(
    ("vary", "script", "condition"),
    [
        (["n=1..100000", "x=a,b"], lambda n, x: n >= 4097 and x == "b", "n>=4097 and x=b"),
        (["n=1..8"], lambda n: 3 <= n <= 5, "3<=n<=5"),
        (["n=1..4"], lambda n: n < 4, "n<4"),
        (["n=1..6"], lambda n: n % 3 == 0, "n in (3, 6)"),
        (["x=a,b,c", "--remat"], lambda x, remat: x != "b" and remat, "x!=b and remat present"),
        (["x=a,b", "y=a,b"], lambda x, y: x == "b" or y == "b", "x=b or y=b"),
        (["x=a,b", "y=a,b"], lambda x, y: x != y, "(x=a and y=b) or (x=b and y=a)"),
        (["x=a,b", "y=a,b"], lambda x, y: True, "always"),
    ],
)
def test_conditions(vary, script, condition):
    found = conditions(explore(vary, lambda **config: "bug" if script(**config) else None, limit=20))
    assert sorted(found["bug"].split(" or ")) == condition.split(" or ")


def test_a_threshold_among_floats_is_narrowed():
    text = conditions(explore(["lr=0.0..1.0"], lambda lr: "bug" if lr > 0.7 else None, limit=10))["bug"]
    assert 0.7 < float(text.removeprefix("lr>=")) < 0.72


def test_settings_that_a_constraint_ties_move_together():
    vary = ["tp=pow2:1..8", "fsdp=pow2:1..8", "x=a,b"]
    campaign = explore(vary, lambda tp, fsdp, x: "bug" if tp >= 4 else None, constraints=["fsdp * tp == 8"])
    assert (len(campaign.history), conditions(campaign)) == (8, {"bug": "tp>=4"})


@pytest.mark.slow
def test_a_strategy_of_whole_configs():
    source = st.fixed_dictionaries({"a": st.integers(0, 3), "b": st.booleans(), "c": st.sampled_from("xyz")})
    campaign = explore([], lambda a, b, c: "bug" if a == 2 and b else None, source=source)
    assert conditions(campaign) == {"bug": "a=2 and b=True"}


def test_a_config_that_passes_against_the_condition_is_counted():
    campaign = explore(["a=0,1", "b=0,1", "c=0,1"], lambda a, b, c: "bug" if a else None)
    (group,) = campaign.of("failed")
    assert campaign.exceptions(group) == 0
    campaign.of("passed")[0].configs.append(("1", "0", "0"))
    assert campaign.exceptions(group) == 1


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(10))
def test_the_corpus_space_gives_up_its_bug_early(seed):
    def script(**config):
        if config["optimizer"] == "sign" and config["clip"]:
            return "refused"
        return "bug" if (config["attention"], config["positions"]) == ("shared_kv", "rotary") else None

    source = Path(__file__).parents[2] / "corpus" / "config_corner" / "project" / "space.toml"
    campaign = explore([], script, 40, seed, source=source)
    assert campaign.space.size == 184_320
    assert conditions(campaign) == {"bug": "attention=shared_kv and positions=rotary"}
    assert campaign.of("failed")[0].first_run <= 40
