"""Run one training job, and report how it ended as a line of JSON: run_job.py JOB.yaml [--a.b value ...]"""

import json
import os
import sys
import traceback

from moe import spec, training, validation


def report(status, job, **details):
    print(json.dumps({"job": job.name, "site": os.environ.get("JOB_SITE", "local"), "status": status, **details}))


def main():
    if len(sys.argv) < 2:
        sys.exit(__doc__)
    job = spec.read_job(sys.argv[1], sys.argv[2:])
    if problems := list(validation.problems(job)):
        report("rejected", job, problems=problems)
        return 2
    report("started", job, parameters=validation.parameter_count(job))
    attempts = int(os.environ.get("JOB_ATTEMPTS", "1"))
    for attempt in range(1, attempts + 1):
        try:
            summary = training.run(job)
        except OSError as error:
            report("retrying", job, attempt=attempt, reason=str(error))
        except Exception as error:
            frame = traceback.extract_tb(error.__traceback__)[-1]
            report("failed", job, kind=type(error).__name__, reason=str(error), function=frame.name)
            return 3
        else:
            report("finished", job, **summary)
            return 0
    return 4


if __name__ == "__main__":
    sys.exit(main())
