"""Sleeping, timing out and cancelling under asyncio."""

from __future__ import annotations

import asyncio
import inspect
import sys
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import Any

from undaunted._classify import passes_through
from undaunted._driver import late
from undaunted._driver.attempt import Attempt, Expired
from undaunted._driver.course import Course, End, Wait

# Before 3.11, a task cannot always tell its own timeout from its caller's cancellation.
COUNTS_CANCELS = sys.version_info >= (3, 11)

# The event loop holds its tasks only weakly.
_stragglers: set[asyncio.Future[Any]] = set()


async def advance(course: Course) -> Attempt | End:
    """Takes the call to its next attempt or its end, on this event loop."""
    loop, bell = asyncio.get_running_loop(), asyncio.Event()

    def wake() -> None:
        # The loop may have been closed under its tasks.
        with suppress(RuntimeError):
            loop.call_soon_threadsafe(bell.set)

    steps = course.advance(wake)
    resume: Callable[[Any], Any] = steps.send
    answer: Any = None
    while True:
        try:
            request = resume(answer)
        except StopIteration as stop:
            step: Attempt | End = stop.value
            return step
        resume, answer = steps.send, request
        try:
            if isinstance(request, Wait):
                answer = None
                await _sleep(request, bell)
            elif inspect.isawaitable(request):
                answer = await request
        except BaseException as error:
            resume, answer = steps.throw, error


async def _sleep(wait: Wait, bell: asyncio.Event) -> None:
    if wait.seconds is not None and (wait.is_plain or not wait.seconds):
        return await asyncio.sleep(wait.seconds)
    timer = wait.seconds and asyncio.get_running_loop().call_later(wait.seconds, bell.set)
    try:
        await bell.wait()
    finally:
        bell.clear()
        if timer:
            timer.cancel()


class Alarm:
    """Cancels the running task when the attempt's time is up, and turns that into `Expired`."""

    _has_rung = False

    def __init__(self, attempt: Attempt) -> None:
        self._attempt = attempt

    def __enter__(self) -> None:
        task = asyncio.current_task()
        assert task is not None, "a timeout needs a task to cancel"
        self._task = task
        if sys.version_info >= (3, 11):
            self._cancelling = task.cancelling()
        self._timer = task.get_loop().call_later(self._attempt.patience(), self._ring)

    def _ring(self) -> None:
        if (patience := self._attempt.patience()) > 0:
            self._timer = self._task.get_loop().call_later(patience, self._ring)
        else:
            self._has_rung = self._attempt.abandoned = True
            self._task.cancel()

    def __exit__(self, _type: object, error: BaseException | None, _traceback: object) -> None:
        self._timer.cancel()
        if not self._has_rung:
            return
        if sys.version_info >= (3, 11) and self._task.uncancel() > self._cancelling:
            # The caller has cancelled too, and that wins.
            if isinstance(error, Exception):
                raise asyncio.CancelledError from error
        elif isinstance(error, asyncio.CancelledError) or (error is not None and not passes_through(error)):
            raise Expired from error


async def apart(course: Course, attempt: Attempt, work: Awaitable[Any]) -> Any:
    """Runs an attempt as a task of its own. A write is left to finish when its caller stops waiting."""
    task = asyncio.ensure_future(work)
    try:
        while not task.done():
            patience = attempt.patience() if attempt.is_limited else None
            if patience is not None and patience <= 0:
                raise Expired
            await asyncio.wait([task], timeout=patience)
    except BaseException:
        attempt.abandoned = True
        _stragglers.add(task)
        task.add_done_callback(_forget)
        if straggler := course.machine.late():
            grace = task.get_loop().call_later(straggler.grace, task.cancel)
            task.add_done_callback(lambda _: late.record(course, straggler, task.result))
            task.add_done_callback(lambda _: grace.cancel())
        else:
            task.cancel()
            await asyncio.wait([task])
        raise
    return task.result()


def _forget(task: asyncio.Future[Any]) -> None:
    _stragglers.discard(task)
    # Or asyncio would log it, and it may quote a prompt.
    _ = task.cancelled() or task.exception()
