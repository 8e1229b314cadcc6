import contextlib
import os
import sys

import pytest

from tests.predicates.harness import Bench


def interpreter(variable):
    if variable and not os.environ.get(variable):
        pytest.skip(f"{variable} is not set")
    return os.environ[variable] if variable else sys.executable


@pytest.fixture(scope="session")
def bench(tmp_path_factory):
    with contextlib.closing(Bench(tmp_path_factory.mktemp("plain"), preload=("json",))) as bench:
        yield bench


@pytest.fixture(scope="session", params=[None, "MINREPRO_TEST_OLD_JAX_PYTHON"], ids=["jax", "old-jax"])
def jax_bench(request, tmp_path_factory):
    python = interpreter(request.param)
    with contextlib.closing(Bench(tmp_path_factory.mktemp("jax"), python, ("jax", "jax.numpy"))) as bench:
        yield bench


@pytest.fixture(scope="session")
def torch_bench(tmp_path_factory):
    python = interpreter("MINREPRO_TEST_XLA_PYTHON")
    preload = ("torch", "torch_xla", "torch._dynamo")
    with contextlib.closing(Bench(tmp_path_factory.mktemp("torch"), python, preload)) as bench:
        yield bench
