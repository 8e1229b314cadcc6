import ast
import re

import pytest
import tomlkit

from minrepro.launch.launch import ENTRY, Change
from minrepro.launch.module import Module
from minrepro.report.model import Package
from minrepro.report.pins import pins
from minrepro.report.script import finished_script
from tests.report.making import VERSIONS, launch_of

INSTALLED = {**VERSIONS, "flax": "0.12.8", "absl-py": "2.5", "torch": "2.9.0+cpu", "torch_xla": "2.9.0", "PyYAML": "6"}


def test_the_script_reads_as_if_a_person_wrote_it():
    code = "MODE='splash'\nimport os\nos.environ['A']='1'\nimport jax\ndef f(x):\n return x\nf(MODE)\n"
    launch = launch_of(code, control=Change("constant", "MODE", "'dense'"))
    finished = finished_script(launch, VERSIONS, failure="ValueError: no\nway at a/b.py:3", python="3.11.9")
    assert finished.entry.text == (
        '# /// script\n# requires-python = "==3.11.*"\n# dependencies = ["jax==0.10.2", "jaxlib==0.10.2"]\n# ///\n\n'
        '# Fails: ValueError: no way\nMODE = "splash"  # passes with "dense"\n\nimport os\n\nos.environ["A"] = "1"\n\n'
        "import jax\n\n\ndef f(x):\n    return x\n\n\nf(MODE)\n"
    )
    assert finished.entry.origins == launch.entry.origins
    assert (
        finished_script(finished, VERSIONS, failure="ValueError: no way", python="3.11").entry.text
        == finished.entry.text
    )


def test_a_long_header_is_toml_and_long_lists_are_filled():
    code = f"import flax, absl, yaml, torch_xla, jax, numpy\nx = {[n / 7 for n in range(-30, 30)]}\n"
    text = finished_script(launch_of(code), INSTALLED).entry.text
    header = re.match(r"# /// script\n((?:# .*\n)+?)# ///\n", text)[1]
    assert len(tomlkit.parse(re.sub("(?m)^# ", "", header))["dependencies"]) == len(INSTALLED)
    assert ast.dump(ast.parse(text)) == ast.dump(ast.parse(code))
    assert text.count("\n") < 35


@pytest.mark.parametrize(
    ("code", "names"),
    [
        ("import os", ""),
        ("import numpy", "numpy"),
        ("import jax.numpy", "jax jaxlib"),
        ("from absl import app\nimport jax, yaml", "absl-py jax jaxlib pyyaml"),
        ("import torch_xla", "torch torch-xla"),
    ],
)
def test_only_what_is_imported_is_pinned(code, names):
    found = pins(launch_of(code), INSTALLED)
    assert [pin.partition("==")[0] for pin in found] == names.split()
    assert "+" not in "".join(found)


def test_the_framework_under_a_library_is_pinned():
    assert pins(launch_of("import flax"), {**VERSIONS, "flax": "1"}) == ["flax==1", "jax==0.10.2", "jaxlib==0.10.2"]


def test_inlined_code_is_attributed_to_its_package_alone():
    theirs = Module("/venv/site-packages/big_model/layers.py", "big_model.layers", "x = 1\n")
    launch = launch_of("", modules={"/project/repro.py": Module.from_tree("/project/repro.py", ENTRY, theirs.tree)})
    included = [Package("big-model", "1.2", "Apache-2.0"), Package("other", "3", "MIT")]
    text = finished_script(launch, {}, included=included).entry.text
    assert "# Has code from big-model 1.2 (licence: Apache-2.0)\n" in text
    assert "other" not in text


def test_tuples_and_nested_functions_are_laid_out_as_usual():
    code = "def f(x):\n    def g():\n        return (x, 1), *x\n\n    a, é = x, (1, 2)\n"
    code += "    shape = (a, é)\n    return (shape,)\n"
    assert finished_script(launch_of(code), {}).entry.text.endswith(f"# ///\n\n{code}")


@pytest.mark.parametrize(
    ("summary", "comment"),
    [
        (
            "TypeError: add got incompatible shapes: (16, 16), (12, 16). at a.py:3",
            "TypeError: add got incompatible shapes",
        ),
        (
            "step at a.py:3 is compiled 6 times: a shape changes (x, from (8, 4) to (8, 1))",
            "step is compiled again and again: a shape changes",
        ),
        ("a NaN is born on step 5 in div(inf, inf) at a.py:3", "a NaN is born in div(inf, inf)"),
        ("TypeError: this operation does not accept float32", "TypeError: this operation does not accept float32"),
    ],
)
def test_the_comment_has_none_of_the_originals_sizes(summary, comment):
    assert f"# Fails: {comment}\n" in finished_script(launch_of("1\n"), {}, failure=summary).entry.text
