"""minrepro as an isolated tool, far from this checkout. These tests install its dependencies from the package index."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.cli.shrinking import failure_of, minrepro, write

pytestmark = pytest.mark.slow

ROOT = Path(__file__).parents[1]


@pytest.fixture
def uv(tmp_path):
    program = shutil.which("uv", path=os.pathsep.join([os.path.dirname(sys.executable), os.environ["PATH"]]))
    if program is None:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("uv is not installed; `make test` brings it")
    folders = {"UV_TOOL_DIR": str(tmp_path / "tools"), "UV_TOOL_BIN_DIR": str(tmp_path / "bin")}
    env = {**os.environ, **folders, "UV_SYSTEM_CERTS": "1", "UV_PYTHON": sys.executable}
    return lambda *words: subprocess.run([program, "--quiet", *words], cwd=tmp_path, env=env, check=True)


@pytest.fixture
def source(tmp_path):
    """A copy, which can be taken away once the tool is installed."""
    copy = tmp_path / "source"
    for name in ("minrepro", "templates"):
        shutil.copytree(ROOT / name, copy / name, ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("pyproject.toml", "README.md", ".gitignore"):
        shutil.copy(ROOT / name, copy)
    return copy


def as_wheel(uv, source):
    uv("build", source)  # the wheel is built from the source distribution, which tests that too
    return shutil.move(next(source.glob("dist/*.whl")), source.parent)


def as_git_url(uv, source):
    git = ["git", "-C", source, "-c", "user.name=test", "-c", "user.email=test@example.invalid"]
    for words in (["init", "--quiet"], ["add", "."], ["commit", "--quiet", "--no-gpg-sign", "--message=Test"]):
        subprocess.run([*git, *words], check=True)
    return f"git+{source.as_uri()}"


@pytest.mark.parametrize("package", [as_wheel, as_git_url])
def test_the_tool_shrinks_and_renders_without_the_checkout_or_jax(package, uv, source, tmp_path):
    uv("tool", "install", "--constraint", ROOT / "requirements" / "dev.txt", package(uv, source))
    shutil.rmtree(source)
    (site,) = (tmp_path / "tools").glob("minrepro/lib/*/site-packages")
    assert (site / "minrepro").is_dir() and not (site / "jax").exists()

    tool, out = [tmp_path / "bin" / "minrepro"], tmp_path / "out"
    project = write(tmp_path / "project", {"train.py": "import net\nprint(1)\nnet.f()", "net.py": "f=lambda: int('a')"})
    done = minrepro(project, "shrink", "--out", out, "--", sys.executable, "train.py", program=tool)
    assert done.returncode == 0, done.stderr
    assert 'int("a")' in done.stdout  # formatted, so the tool has found its own ruff
    assert "invalid literal" in failure_of(out)

    done = minrepro(project, "issue", out, "--repo", "jax-ml/jax", "--dockerfile", program=tool)
    assert done.returncode == 0, done.stderr
    assert 'int("a")' in (out / "issue.md").read_text() and "FROM" in (out / "Dockerfile").read_text()
