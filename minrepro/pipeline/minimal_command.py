"""Shrinks the settings, on unchanged code."""

import re
from collections.abc import Callable, Sequence

from minrepro.launch.edit import Proposal
from minrepro.launch.launch import Launch
from minrepro.launch.settings import Setting
from minrepro.passes.settings import Choose, drop_related_settings, drop_settings, lower_numbers, sets_length, speeds_up
from minrepro.report.command import swappable_files
from minrepro.search.scheduler import Search, Step

KEY_PATIENCE = 16  # keys in a row that can't go; such a program has no defaults, and needs every key that it names


def shrink_settings(
    search: Search, keep: Sequence[re.Pattern[str]], has_time: Callable[[], bool], *, runs_to_the_end: bool
) -> Launch:
    """Leaves the minimal command in `search`, and returns it as it was while it still had what keeps its runs short.

    The number of steps is lowered first and dropped last: by default, a candidate that passes may train for days. Where
    the failing program itself `runs_to_the_end`, it stays.
    """
    swappable = swappable_files(search.best)

    def sweep(
        find: Callable[[Launch, Choose], Proposal], choose: Choose, likely: bool = False, patience: int | None = None
    ) -> bool:
        def is_free(setting: Setting) -> bool:
            is_kept = any(pattern.search(setting.label) for pattern in keep)
            return choose(setting) and not is_kept and (setting.path is None or setting.path in swappable)

        return search.sweep(
            Step(find, lambda launch: find(launch, is_free), likely, lambda new, old: has_time(), patience)
        )

    def is_ordinary(setting: Setting) -> bool:
        return not speeds_up(setting) and not sets_length(setting)

    def is_typed(setting: Setting) -> bool:
        return setting.path is None and is_ordinary(setting)

    sweep(lower_numbers, lambda setting: sets_length(setting) and setting.path is None)
    sweep(drop_settings, is_typed, likely=True)
    if sweep(drop_related_settings, is_typed):
        search.refused.clear()
        sweep(drop_settings, is_typed)
    sweep(lower_numbers, is_typed)
    quick = search.best
    words = (
        {word for module in quick.modules.values() for word in re.findall(r"\w+", module.text)} if swappable else set()
    )

    def is_named_in_code(setting: Setting) -> bool:
        return setting.name.rpartition(".")[2] in words

    sweep(drop_settings, lambda key: key.path is not None and not is_named_in_code(key), likely=True)
    sweep(drop_settings, lambda key: key.path is not None and is_ordinary(key), patience=KEY_PATIENCE)
    sweep(
        drop_settings, lambda setting: speeds_up(setting) or (sets_length(setting) and not runs_to_the_end), likely=True
    )
    return quick
