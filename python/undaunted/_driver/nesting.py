"""Tells an attempt's machine of the writes inside it, which outlive its timeout and must not be made twice."""

from __future__ import annotations

from contextvars import ContextVar, Token
from typing import TypeAlias

from undaunted._driver.attempt import Abandoned, Attempt

Entry: TypeAlias = "Token[tuple[Attempt, ...]]"

_around: ContextVar[tuple[Attempt, ...]] = ContextVar("undaunted_around", default=())


def enter(attempt: Attempt) -> Entry:
    """Marks the running code as inside an attempt that the machine may abandon."""
    return _around.set((*_around.get(), attempt))


def leave(entry: Entry) -> None:
    try:  # noqa: SIM105 - `suppress` is slow, and this is on every call's path
        _around.reset(entry)
    except ValueError:
        # A coroutine that is collected unfinished is closed in some other context.
        pass


def begin_write() -> tuple[Attempt, ...]:
    """The attempts around a write that is about to start. Raises `Abandoned` if one of them is over."""
    around = _around.get()
    for depth, attempt in enumerate(around):
        if not attempt.signal("write_began"):
            settle_write(around[:depth])
            raise Abandoned
    return around


def settle_write(around: tuple[Attempt, ...]) -> None:
    for attempt in around:
        attempt.signal("write_settled")
