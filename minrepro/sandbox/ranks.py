"""Makes one run of the runs of several ranks."""

import re
from collections.abc import Sequence

from minrepro.launch.run import Run

# What a rank says when another has failed first.
_BLAMES_A_PEER = re.compile(
    r"distributed service detected fatal errors|Barrier timed out|heartbeat timeout|Socket closed"
    r"|Connection (closed|reset) by peer|Shutdown barrier has failed|another task died"
)


def combine(runs: Sequence[Run]) -> Run:
    """The rank that is most likely the cause gives the status, and its output and events come last.

    A rank that was ended because another had failed has the fault "cancelled", and counts for nothing but its output.
    """
    if len(runs) == 1:
        return runs[0]

    def guilt(rank: int) -> tuple[bool, ...]:
        run = runs[rank]
        failed = run.status != 0 and run.fault is None and not run.timed_out
        return (bool(run.exceeded), failed and not _BLAMES_A_PEER.search(run.stderr), failed, run.timed_out)

    order = sorted(range(len(runs)), key=lambda rank: (guilt(rank), -rank))
    cause = runs[order[-1]]
    faults = [run.fault for run in runs if run.fault and (run.fault != "cancelled" or not any(guilt(order[-1])))]
    return Run(
        cause.status,
        "".join(runs[rank].stdout for rank in order),
        "".join(runs[rank].stderr for rank in order),
        max(run.seconds for run in runs),
        tuple({**event, "rank": rank} for rank in order for event in runs[rank].events),
        cause.timed_out,
        cause.exceeded,
        max(run.peak_memory for run in runs),
        faults[0] if faults else None,
        sum(run.cpu_seconds for run in runs),
    )
