"""Shrinks a corpus case with the real command."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

CASE = Path(__file__).parents[2] / "corpus/keyword_spotter"


def shrink_corpus_case(folder, *flags):
    project = shutil.copytree(CASE, folder / "case")
