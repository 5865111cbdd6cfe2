"""One attempt, and the time that it has left."""

from __future__ import annotations

import asyncio
import sys
from math import inf
from time import monotonic
from typing import TYPE_CHECKING, TypeAlias

if TYPE_CHECKING:
    from undaunted._driver.nesting import Writes
    from undaunted._driver.plan import Plan
    from undaunted._native import Machine

Order: TypeAlias = tuple[int, int, float | None, str | None]
"""The machine's order for an attempt: its target's index, its number, its timeout and its key."""

LONGEST_SLEEP = 86400.0

if sys.version_info >= (3, 11):
    _TimeoutError = TimeoutError
else:

    class _TimeoutError(TimeoutError, asyncio.TimeoutError):
        """Before Python 3.11 these are two classes, and callers catch either."""


class Expired(BaseException):
    """The attempt ran out of time. Unlike a `TimeoutError`, it cannot have come from the user's function."""

    def __init__(self, attempt: Attempt) -> None:
        super().__init__()
        self.inner_writes = attempt.inner_writes


class Attempt:
    """What a driver hands to the function that it runs. Its methods may be called from any thread."""

    abandoned = False
    """Whether its caller has stopped waiting for it."""

    _has_content = False

    def __init__(self, machine: Machine, plan: Plan, order: Order) -> None:
        self.target_index, self.number, self.timeout, self.key = order
        self._machine = machine
        self._plan = plan
        self.inner_writes: Writes = set()
        self.is_paced = plan.first_token_timeout is not None or plan.idle_timeout is not None
        self.is_limited = self.is_paced or self.timeout is not None
        if self.is_limited:
            self._started = self._heard = monotonic()

    def content(self) -> None:
        """Notes streamed content: the target is up, and `idle_timeout` starts again."""
        self._heard = monotonic()
        if not self._has_content and not self.abandoned:
            self._has_content = True
            self._machine.content()

    def commit(self) -> None:
        """Notes that output has reached the caller, so that this attempt is the last."""
        if not self.abandoned:
            self._machine.commit()

    def excuse(self, seconds: float) -> None:
        """Does not count time for which a stream's consumer kept it waiting."""
        self._started += seconds
        self._heard += seconds

    def patience(self) -> float:
        """How long to wait before asking again; 0 or less once its time is up."""
        plan, now = self._plan, monotonic()
        left = inf if self.timeout is None else self._started + self.timeout - now
        if not self.is_paced:
            return left if left < LONGEST_SLEEP else LONGEST_SLEEP
        quiet = plan.idle_timeout if self._has_content else plan.first_token_timeout
        return min(
            left,
            inf if quiet is None else self._heard + quiet - now,
            # Content may come meanwhile, and bring this limit into force.
            inf if plan.idle_timeout is None else plan.idle_timeout,
            LONGEST_SLEEP,
        )


def timeout_error(target: str, attempt: Attempt, cause: BaseException | None) -> Exception:
    """What the caller sees of an attempt that expired. The cause's traceback shows where it was stuck."""
    within = f" after {attempt.timeout:.3g} s" if attempt.timeout is not None and not attempt.is_paced else ""
    error = _TimeoutError(f"{target} timed out{within}")
    error.__cause__ = cause
    return error
