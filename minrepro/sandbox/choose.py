"""Opens the sandbox that the user asked for."""

from minrepro.sandbox.base import Sandbox
from minrepro.sandbox.options import SandboxOptions

__all__ = ["SandboxOptions", "open_sandbox"]


def open_sandbox(options: SandboxOptions, python: str) -> Sandbox:
    """`python` is the user's interpreter. The caller closes the sandbox."""
    from minrepro.sandbox.local import LocalPlace
    from minrepro.sandbox.pool import Pool

    return Pool(LocalPlace(options, python), options)
