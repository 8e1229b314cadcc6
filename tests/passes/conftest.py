import sys
from contextlib import closing

import pytest

from minrepro.sandbox.choose import SandboxOptions, open_sandbox


@pytest.fixture(scope="session")
def sandbox():
    with closing(open_sandbox(SandboxOptions(jobs=1), sys.executable)) as opened:
        yield opened
