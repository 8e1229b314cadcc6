"""The test that the peers run on each candidate: python -m corpus.benchmark.peer_test CASE PYTHON LOG FOLDER

It logs every verdict, since a peer that is stopped may leave a rejected candidate on disk.
"""

import json
import sys
import time
from pathlib import Path

from corpus.benchmark.cases import load_case
from corpus.benchmark.sizes import project_tokens
from corpus.benchmark.symptoms import missing_symptom

ACCEPTED = "the failure is still there"


def main(name: str, python: str, log: str, folder: str) -> int:
    case, project = load_case(name), Path(folder)
    tokens = project_tokens(project)
    accepted = missing_symptom(case, *case.programs(project, python)) is None
    with open(log, "a") as file:
        file.write(json.dumps({"time": time.monotonic(), "tokens": tokens, "accepted": accepted}) + "\n")
    print(ACCEPTED if accepted else "rejected")
    return 0 if accepted else 1


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
