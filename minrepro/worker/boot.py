"""Run as a script, this starts the supervisor or a fork server. It loads the worker without touching `sys.path`."""

import os
import sys
from types import ModuleType

FOLDER = os.path.dirname(os.path.abspath(__file__))
PACKAGE = "_minrepro"
MODULES_AT_START = tuple(sys.modules)


def load(name: str) -> ModuleType:
    if PACKAGE not in sys.modules:
        package = sys.modules[PACKAGE] = ModuleType(PACKAGE)
        package.__path__ = [FOLDER]
    __import__(f"{PACKAGE}.{name}")
    return sys.modules[f"{PACKAGE}.{name}"]


if __name__ == "__main__":
    if sys.path and os.path.realpath(sys.path[0]) == os.path.realpath(FOLDER):
        del sys.path[0]
    load(sys.argv[1]).main(sys.argv[2:])
