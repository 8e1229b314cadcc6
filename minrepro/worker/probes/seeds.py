"""Seeds the generators that a program leaves unseeded, from a variable, to see whether they make it flaky."""

import os
import random
from collections.abc import Mapping
from types import ModuleType
from typing import Any

from .. import hooks


def install(options: Mapping[str, Any]) -> None:
    if options["variable"] not in os.environ:
        return
    seed = int(os.environ[options["variable"]])
    random.seed(seed)
    entropy = random.Random(seed)

    def seed_numpy(numpy_random: ModuleType) -> None:
        numpy_random.seed(seed)
        numpy_random.bit_generator.randbits = entropy.getrandbits  # what `default_rng()` draws its seed from

    hooks.after_import("numpy.random", seed_numpy)
    hooks.after_import("torch", lambda torch: torch.manual_seed(seed))
