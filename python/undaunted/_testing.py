"""Switches for users' own tests."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager

from undaunted import _native
from undaunted._stores import memory_only

skips_waits = False
_is_isolated = False


def set_testing(testing: bool = True) -> AbstractContextManager[object]:
    """Skips every backoff, hint and pause in this process, or stops skipping them.

    Calls decide and report as if the time had passed. As a context manager, it restores the old setting.
    """
    global skips_waits
    undo = ExitStack()
    undo.callback(set_testing, skips_waits)
    skips_waits = testing
    return undo


@contextmanager
def isolated() -> Iterator[None]:
    """Gives this process fresh gates, and an empty ledger in memory in place of every `store`, for a block.

    So an outage or a write in one test has no effect on the next. Under pytest, use the fixture `fresh_undaunted`.
    """
    global _is_isolated
    before, _is_isolated = _is_isolated, True
    _native.isolate_gates(True)
    try:
        with memory_only():
            yield
    finally:
        _is_isolated = before
        _native.isolate_gates(before)
