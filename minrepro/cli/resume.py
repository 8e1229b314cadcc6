"""`minrepro resume`."""

from minrepro.cli import options


def resume(folder: options.Folder, as_json: options.AsJson = False) -> None:
    """Continue a shrink that was stopped or killed.

    The command, its environment and the flags are those of the first time. Only the runs that were in flight are
    repeated. The project and its packages must not have changed.

    \b
    Example:
      minrepro resume minrepro-out
    """
    from minrepro.cli.display import follow
    from minrepro.pipeline.shrink import resume as run

    follow(lambda display: run(folder, display), folder, as_json=as_json)
