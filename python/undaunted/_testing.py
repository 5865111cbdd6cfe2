"""The switch that turns waiting off."""

from __future__ import annotations

from contextlib import AbstractContextManager, ExitStack

skips_waits = False


def set_testing(testing: bool = True) -> AbstractContextManager[object]:
    """Skips every backoff, hint and pause in this process, or stops skipping them.

    Calls decide and report as if the time had passed. As a context manager, it restores the old setting.
    """
    global skips_waits
    undo = ExitStack()
    undo.callback(set_testing, skips_waits)
    skips_waits = testing
    return undo
