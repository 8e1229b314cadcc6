"""Refuses a bad job before it takes a machine."""

from moe.routing import Router

POSITIVE = (
    "steps",
    "regression.inputs",
    "regression.regimes",
    "regression.batch",
    "experts.count",
    "experts.hidden",
    "router.temperature",
    "adagrad.rate",
)


def lookup(job, dotted):
    for name in dotted.split("."):
        job = getattr(job, name)
    return job


def problems(job):
    for dotted in POSITIVE:
        if lookup(job, dotted) <= 0:
            yield f"{dotted} must be positive"
    if job.router.kind not in Router.kinds:
        yield f"router.kind must be one of {sorted(Router.kinds)}"
    if job.router.kind == "top2" and job.experts.count < 2:
        yield "top2 routing needs two experts"
    if job.router.kind == "sinkhorn" and job.regression.batch < job.experts.count:
        yield "a batch that is smaller than the number of experts cannot be balanced"


def parameter_count(job):
    per_expert = (job.regression.inputs + 1) * job.experts.hidden + 1
    return job.experts.count * (per_expert + job.regression.inputs)
