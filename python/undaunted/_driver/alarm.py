"""Interrupting an attempt that runs in its caller's own task."""

from __future__ import annotations

import asyncio
import sys
from collections.abc import Callable
from weakref import WeakKeyDictionary

from undaunted._classify import passes_through
from undaunted._driver import nesting
from undaunted._driver.attempt import Abandoned, Attempt

# Before 3.11, a task cannot always tell its own timeout from its caller's cancellation.
COUNTS_CANCELS = sys.version_info >= (3, 11)

# A timer costs more than the rest of a successful call. So a loop's new alarms share one, and only those
# that are still set this many seconds later get their own.
_SHARED_FOR = 0.25
_sharing: WeakKeyDictionary[asyncio.AbstractEventLoop, set[Alarm]] = WeakKeyDictionary()


class Alarm:
    """After `seconds`, asks `time_left` how much longer to wait. At 0 it cancels the task, and raises `Abandoned`."""

    _has_rung = False
    _timer: asyncio.TimerHandle | None = None
    _sharing: set[Alarm] | None = None

    def __init__(self, attempt: Attempt, seconds: float, time_left: Callable[[], float]) -> None:
        self._attempt = attempt
        self._seconds = seconds
        self._time_left = time_left

    def __enter__(self) -> None:
        loop = asyncio.get_running_loop()
        task = asyncio.current_task(loop)
        assert task is not None, "a timeout needs a task to cancel"
        self._task = task
        self._entry = nesting.enter(self._attempt)
        if sys.version_info >= (3, 11):
            self._cancelling = task.cancelling()
        if self._seconds <= _SHARED_FOR:
            self._timer = loop.call_later(self._seconds, self.check)
            return
        if (sharing := _sharing.get(loop)) is None:
            sharing = _sharing[loop] = set()
            loop.call_later(_SHARED_FOR, _check_all, loop)
        self._sharing = sharing
        sharing.add(self)

    def check(self) -> None:
        """Asks `time_left` now."""
        if self._has_rung:
            return
        if self._timer:
            self._timer.cancel()
        if (seconds := self._time_left()) > 0:
            self._timer = self._task.get_loop().call_later(seconds, self.check)
        else:
            self._has_rung = True
            self._task.cancel()

    def __exit__(self, _type: object, error: BaseException | None, _traceback: object) -> None:
        nesting.leave(self._entry)
        if self._timer:
            self._timer.cancel()
        if self._sharing:
            self._sharing.discard(self)
        if not self._has_rung:
            return
        if sys.version_info >= (3, 11) and self._task.uncancel() > self._cancelling:
            # The caller has cancelled too, and that wins.
            if isinstance(error, Exception | Abandoned):
                raise asyncio.CancelledError from error
        elif isinstance(error, asyncio.CancelledError) or (error is not None and not passes_through(error)):
            raise Abandoned from error


def _check_all(loop: asyncio.AbstractEventLoop) -> None:
    for alarm in _sharing.pop(loop):
        alarm.check()
