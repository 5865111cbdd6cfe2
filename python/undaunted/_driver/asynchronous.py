"""Sleeping under asyncio, and attempts that run as tasks of their own."""

from __future__ import annotations

import asyncio
import inspect
from collections.abc import Awaitable, Callable
from functools import partial
from typing import Any

from undaunted._driver import late, nesting
from undaunted._driver.attempt import Attempt, Expired
from undaunted._driver.course import Course, End, Wait

# The event loop holds its tasks only weakly.
_stragglers: set[asyncio.Future[Any]] = set()


async def advance(course: Course) -> Attempt | End:
    """Takes the call to its next attempt or its end, on this event loop."""
    loop, bell = asyncio.get_running_loop(), asyncio.Event()
    steps = course.advance(partial(loop.call_soon_threadsafe, bell.set))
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


async def apart(course: Course, attempt: Attempt, work: Awaitable[Any]) -> Any:
    """Runs an attempt as a task of its own. A write is left to finish when its caller stops waiting."""
    entry = nesting.enter(attempt.inner_writes)
    task = asyncio.ensure_future(work)
    nesting.leave(entry)
    try:
        while not task.done():
            patience = attempt.patience() if attempt.is_limited else None
            if patience is not None and patience <= 0:
                raise Expired(attempt)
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
