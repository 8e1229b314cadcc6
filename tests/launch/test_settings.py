import shlex

import pytest

from minrepro.launch.launch import Launch
from minrepro.launch.module import Module
from minrepro.launch.settings import read_settings, with_settings


def launch(args="", code="", **fields):
    modules = {"/p/train.py": Module("/p/train.py", "__main__", code)}
    return Launch("python", ("train.py",), "/p", tuple(shlex.split(args)), modules=modules, **fields)


def labels(launch):
    return [setting.label for setting in read_settings(launch)]


def changed(launch, changes):
    ids = {setting.label: setting.id for setting in read_settings(launch)}
    return with_settings(launch, {ids[label]: value for label, value in changes.items()})


@pytest.mark.parametrize(
    "groups",
    [
        ["--steps 20", "--lr=3e-4", "--remat", "-v"],
        ["base.yml", "steps=4", "cache="],
        ["--config c.yaml", "data.prefetch=12"],
        ["--offset -1", "--shape 2 3 4", "data.txt"],
        ["model=small", "+a.b=1", "++c=2", "~d", "--multirun"],
        ["--config=c.py:small", "--config.model.width=24"],
        ["--verbose", "lr=1", "--", "rest"],
    ],
)
def test_a_flag_goes_with_its_values(groups):
    assert labels(launch(" ".join(groups))) == [shlex.join(shlex.split(group)) for group in groups]


@pytest.mark.parametrize(
    ("code", "groups"),
    [
        ("p.add_argument('--fast', action='store_true')", ["--fast", "base.yml"]),
        ("flags.DEFINE_bool('fast', True, '')", ["--nofast", "base.yml"]),
        ("p.add_argument('-s', '--set', action='append')", ["--set a=1", "-s b=2", "c=3"]),
        ("p.add_argument('--axis-names', nargs='+')", ["--axis-names x y"]),
    ],
)
def test_declarations_settle_what_the_words_leave_open(code, groups):
    assert labels(launch(" ".join(groups), code)) == groups


def test_values_are_set_as_they_were_spelled():
    after = changed(launch("--a 8 --b=8 c=8 8 --d"), {"--a 8": "1", "--b=8": "2", "c=8": "3", "8": "4", "--d": None})
    assert after.args == ("--a", "1", "--b=2", "c=3", "4")


def test_numbers():
    found = read_settings(launch("a=8 b=1e-4 c=nan d=true e=1_000 f=1e999 g=²"))
    assert [setting.number for setting in found] == [8, 1e-4, None, None, 1000, None, None]
    assert isinstance(found[0].number, int)


XLA = {"XLA_FLAGS": '--xla_a=8  --xla_passes=x,y,z --xla_dump_to="a b"', "JAX_PLATFORMS": "cpu"}


def test_xla_flags_and_their_items():
    assert [(setting.kind, setting.value) for setting in read_settings(launch(env=XLA))] == [
        ("xla-flag", "8"),
        ("xla-flag", "x,y,z"),
        ("xla-item", "x"),
        ("xla-item", "y"),
        ("xla-item", "z"),
        ("xla-flag", '"a b"'),
        ("variable", "cpu"),
    ]
    after = changed(launch(env=XLA), {"--xla_a=8": "2", "--xla_passes=y": None, "JAX_PLATFORMS=cpu": None})
    assert after.env == {"XLA_FLAGS": '--xla_a=2 --xla_passes=x,z --xla_dump_to="a b"'}


def test_a_variable_goes_with_its_last_flag_and_a_flag_with_its_last_item():
    before = launch(env={"LIBTPU_INIT_ARGS": "--p=x,y"}, ambient={"LIBTPU_INIT_ARGS": "--q", "HOME": "/h"})
    after = changed(before, {"--p=x": None, "--p=y": None})
    assert (after.env, after.ambient) == ({}, {"HOME": "/h"})


FILES = {"/p/c.yml": b"a: 1\nb: 2\n", "/p/more.txt": b"--n\n3\n--m\n", "/p/words.txt": b"a = 1\n"}


def test_ids_outlast_the_removal_of_any_other_setting():
    before = launch("--gin=a --gin=b x.yml y.yml @more.txt n=1", env=XLA, files=FILES)
    found = read_settings(before)
    assert len({setting.id for setting in found}) == len(found)
    for gone in found:
        left = {setting.id: setting for setting in read_settings(with_settings(before, {gone.id: None}))}
        assert gone.id not in left
        assert set(left) <= {setting.id for setting in found}
        assert all(left[s.id] == s for s in found if s.id in left and s.name != gone.name)


def test_only_configs_and_files_of_arguments_hold_settings():
    found = [(s.kind, s.path, s.number) for s in read_settings(launch("@more.txt", files=FILES)) if s.path]
    assert found == [
        ("key", "/p/c.yml", 1),
        ("key", "/p/c.yml", 2),
        ("line", "/p/more.txt", 3),
        ("line", "/p/more.txt", None),
    ]


def test_no_change_changes_nothing():
    before = launch("--a 1 b=2", env=XLA, files=FILES)
    assert with_settings(before, {"argument:--gone": None}) == before
