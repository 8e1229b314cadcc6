"""`minrepro fuzz`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Exit, Option

from minrepro.cli import options
from minrepro.cli.status import INTERRUPTED

if TYPE_CHECKING:
    from minrepro.sandbox.choose import SandboxOptions

HAS_FINDINGS = 1


@options.flag_groups(failure=options.failure_flags, sandbox=options.sandbox_flags)
def fuzz(
    command: options.Command,
    *,
    vary: Annotated[
        list[str] | None,
        Option("--vary", metavar="NAME=VALUES", help="a,b,c or 1..8 or pow2:1..64 or present,absent. Repeatable."),
    ] = None,
    space: Annotated[
        Path | None, Option("--space", metavar="FILE", help="The same in a TOML file, or a Python one with strategies.")
    ] = None,
    constraint: Annotated[
        list[str] | None, Option("--constraint", metavar="EXPR", help="Such as 'fsdp * tp == 8'. Repeatable.")
    ] = None,
    reject: Annotated[
        list[str] | None,
        Option("--reject", metavar="REGEX", help="Output that means the config was refused. Repeatable."),
    ] = None,
    max_examples: Annotated[
        int | None, Option("--max-examples", metavar="N", help="Configs to try. Default: all up to 256, else 100.")
    ] = None,
    no_shrink: Annotated[bool, Option("--no-shrink", help="Only find and describe; shrink nothing.")] = False,
    out: options.Out = Path("minrepro-fuzz"),
    budget: options.Budget = None,
    seed: options.Seed = 0,
    as_json: options.AsJson = False,
    failure: options.Failure,
    keep: options.Keep = None,
    include: options.Include = None,
    timeout: options.Timeout = None,
    memory: options.Memory = None,
    sandbox: "SandboxOptions",
) -> None:
    """Try a script's configs, and shrink what breaks.

    With no space, one is inferred from the script's flags and config. With no flag that names a failure, a finding is
    a crash, an exception or a NaN. Earlier findings in --out are tried first. Exits with 1 if there are findings.

    \b
    Examples:
      minrepro fuzz --vary=--use_scan=True,False --vary=--tp=1,2,4,8 -- python train.py
      minrepro fuzz --space space.toml --budget 1h --out nightly -- python train.py base.yml
    """
    import json

    from minrepro.cli.fuzz_display import fuzz_display, show_findings
    from minrepro.fuzzing.options import FuzzOptions
    from minrepro.fuzzing.run import run_fuzz
    from minrepro.pipeline.options import ShrinkOptions

    common = ShrinkOptions(
        failure=failure.options,
        sandbox=sandbox,
        out=out,
        passes_with=failure.change,
        keep=tuple(keep or ()),
        include=tuple(include or ()),
        budget=budget,
        timeout=timeout,
        memory=memory,
        seed=seed,
    )
    asked = FuzzOptions(
        vary or (), space, tuple(constraint or ()), tuple(reject or ()), max_examples, not no_shrink, common
    )
    with fuzz_display() as display:
        report = run_fuzz(command, asked, display)
    if as_json:
        print(json.dumps(report, indent=2))
    else:
        show_findings(report, out)
    raise Exit(INTERRUPTED if report["stopped"] == "interrupted" else HAS_FINDINGS if report["findings"] else 0)
