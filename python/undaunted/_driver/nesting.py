"""The writes that are under way inside an attempt. They outlive its timeout, so no fallback may follow that."""

from __future__ import annotations

from contextvars import ContextVar, Token
from typing import TypeAlias

Writes: TypeAlias = set[object]
"""Those inside one attempt that are running, or have ended unknown."""

Entry: TypeAlias = "Token[tuple[Writes, ...]]"

_around: ContextVar[tuple[Writes, ...]] = ContextVar("undaunted_around", default=())


def around() -> tuple[Writes, ...]:
    """One set for each attempt with a time limit that the running code is inside."""
    return _around.get()


def enter(writes: Writes) -> Entry:
    return _around.set((*_around.get(), writes))


def leave(entry: Entry) -> None:
    try:  # noqa: SIM105 - `suppress` is slow, and this is on every call's path
        _around.reset(entry)
    except ValueError:
        # A coroutine that is collected unfinished is closed in some other context.
        pass
