import ast
import sys
from contextlib import closing

import pytest

from minrepro.launch.run import Run
from minrepro.pipeline.explain import explain
from minrepro.pipeline.variants import removals
from minrepro.predicates.base import Trial, Verdict
from minrepro.predicates.choose import FailureOptions, choose_predicate
from minrepro.report.model import PASSES, Needed, Threshold
from minrepro.sandbox.choose import SandboxOptions, open_sandbox
from minrepro.search.runner import Conditions, Runner
from tests.report.making import Stated, launch_of

STATUS = {Verdict.SAME: 1, Verdict.PASSES: 0, Verdict.OTHER: 2}


def explained(original, command, script, judge, seconds_left=lambda: 60):
    def try_all(launches):
        return [(verdict := judge(it), Trial(it, Run(STATUS[verdict]), None)) for it in launches]

    return explain(original, command, script, Stated("x"), try_all, seconds_left)


def by_arguments(launch):
    if "data=d" not in launch.args:
        return Verdict.OTHER
    steps = next((int(word[6:]) for word in launch.args if word.startswith("steps=")), 100)
    fails = ("fused=1" in launch.args and steps >= 25) or "also=1" in launch.args
    return Verdict.SAME if fails else Verdict.PASSES


def test_settings_that_cure_are_told_from_those_that_only_get_it_that_far():
    original = launch_of("", args=("data=d", "fused=1", "lr=3", "steps=40"))
    command = launch_of("", args=("data=d", "fused=1", "steps=40"))
    found = explained(original, command, None, by_arguments)
    assert found.needed == (
        Needed("fused=1", PASSES, "command"),
        Needed("data=d", "fails otherwise: exit status 2", "command"),
    )
    assert (found.workarounds, found.ruled_out) == (("remove fused=1",), ("lr",))
    assert found.thresholds == (Threshold("steps=N", 25, 24, "command"),)
    assert found.complete


def test_what_the_minimal_command_lacks_is_not_tried_again():
    tried = []

    def try_all(launches):
        tried.extend(launches)
        return [(by_arguments(it), Trial(it, Run(1), None)) for it in launches]

    quick, minimal = launch_of("", args=("data=d", "fused=1", "width=1")), launch_of("", args=("data=d", "fused=1"))
    found = explain(quick, quick, None, Stated("x"), try_all, lambda: 60, minimal=minimal)
    assert found.ruled_out == ("width",) and all("width=1" in launch.args for launch in tried)


def test_a_workaround_has_to_cure_the_original():
    original, command = launch_of("", args=("data=d", "fused=1", "also=1")), launch_of("", args=("data=d", "fused=1"))
    assert explained(original, command, None, by_arguments).workarounds == ()


@pytest.mark.parametrize("lowest", [2, 3, 90, 127, 128])
def test_sizes_that_must_agree_are_bisected_together(lowest):
    def judge(launch):
        a, b, _ = (node.value for node in ast.walk(launch.entry.tree) if isinstance(node, ast.Constant))
        return Verdict.OTHER if a != b else Verdict.SAME if a >= lowest else Verdict.PASSES

    script = launch_of("f(ones(128), zeros(128), key(7))\n")
    found = explained(script, script, script, judge)
    assert found.thresholds == (Threshold("ones(N) and zeros(N)", lowest, lowest - 1, "script"),)


def test_nothing_is_run_or_claimed_without_time():
    launch = launch_of("f(a=2)", args=("x=1",))
    found = explained(launch, launch, launch, lambda _: pytest.fail("ran"), seconds_left=lambda: 0)
    assert (found.needed, found.complete) == ((), False)


def test_each_flag_transform_and_keyword_is_taken_out_once():
    code = """os.environ['XLA_FLAGS'] = '--xla_a=1 --xla_b'
jax.config.update('jax_enable_x64', True)
@partial(jax.jit, static_argnums=0)
def f(x):
    return lax.scan(jax.checkpoint(g), x)
print(jax.grad(f)(re.compile('x')), flush=True)
"""
    found = {each.what: each.launch.entry.text for each in removals(launch_of(code))}
    assert list(found) == [
        "--xla_a=1",
        "--xla_b",
        'jax.config.update("jax_enable_x64", True)',
        "@jax.jit",
        "lax.scan (as a Python loop)",
        "jax.checkpoint",
        "jax.grad",
        "static_argnums=0",
    ]
    assert "= '--xla_b'" in found["--xla_a=1"] and "print(f(re" in found["jax.grad"]


@pytest.mark.slow
def test_a_compiler_error_is_explained_with_its_hlo(tmp_path):
    code = """import os
os.environ['JAX_PLATFORMS'] = 'cpu'
os.environ['XLA_FLAGS'] = '--xla_disable_hlo_passes=rng-bit-generator-expander'
import jax
jax.lax.scan(lambda k, _: (k, jax.random.bits(k)), jax.random.key(0, impl='unsafe_rbg'), length=1)
"""
    script, predicate = launch_of(code, tmp_path), choose_predicate(FailureOptions())
    with closing(open_sandbox(SandboxOptions(), sys.executable)) as sandbox:
        runner = Runner(sandbox)
        runner.conditions = Conditions(preload=("jax",))
        signature = predicate.lock(runner.trial(script, predicate.probes()))

        def try_all(launches):
            trials = [runner.trial(launch, predicate.probes()) for launch in launches]
            return [(signature.judge(trial), trial) for trial in trials]

        found = explain(script, script, script, signature, try_all, lambda: 60)
    assert [(each.what, each.without == PASSES) for each in found.needed] == [
        ("--xla_disable_hlo_passes=rng-bit-generator-expander", True),
        ('impl="unsafe_rbg"', True),
        ("length=1", False),
    ]
    assert "jax.lax.scan (as a Python loop)" in found.ruled_out
    assert found.hlo and all("rng-bit-generator" in text and ".py" not in text for text in found.hlo.values())


def test_a_run_that_skips_the_work_is_no_cure():
    class NeedsAProfile(Stated):
        def does_the_work(self, trial):
            return "profile=1" in trial.launch.args

        def describe(self, trial):
            return "writes no profile"

    def try_all(launches):
        return [(Verdict.SAME if len(it.args) == 2 else Verdict.PASSES, Trial(it, Run(0), None)) for it in launches]

    launch = launch_of("", args=("profile=1", "prefetch=on"))
    found = explain(launch, launch, None, NeedsAProfile("x"), try_all, lambda: 60)
    assert found.needed[1] == Needed("profile=1", "skips the work: writes no profile", "command")
    assert found.workarounds == ("remove prefetch=on",)


def test_a_line_that_only_shows_the_failure_is_not_an_experiment():
    bare, shown = launch_of("f(a=1)\n"), launch_of("jax.config.update('jax_log_compiles', True)\nf(a=1)\n")

    def try_all(launches):
        return [(Verdict.SAME, Trial(it, Run(1), None)) for it in launches]

    assert explain(bare, bare, shown, Stated("x"), try_all, lambda: 60, before_showing=bare).ruled_out == ("a=1",)


def test_no_experiment_trains_without_an_end():
    command, tried = launch_of("", args=("data=d", "fused=1", "steps=40")), []
    explained(command, command, None, lambda launch: tried.append(launch.args) or by_arguments(launch))
    assert tried and all(any(word.startswith("steps=") for word in args) for args in tried)
