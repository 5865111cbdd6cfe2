"""Calls whose answer is a series of items. An attempt is retried only while the caller has seen none of it."""

from __future__ import annotations

from collections.abc import AsyncGenerator, AsyncIterable, Callable, Generator, Iterable
from contextlib import nullcontext
from functools import partial
from time import monotonic
from typing import Any

from undaunted._driver import asynchronous, blocking
from undaunted._driver.alarm import Alarm
from undaunted._driver.attempt import Attempt
from undaunted._driver.course import Course
from undaunted._driver.hooks import Rejected
from undaunted._failure import Failure
from undaunted._report import Usage


class _Reading:
    """One attempt's items, on their way to the consumer."""

    thrown: BaseException | None = None
    """What the consumer threw in, which is no failure of the target's if it comes back out."""

    def __init__(self, course: Course, attempt: Attempt) -> None:
        self._course = course
        self._attempt = attempt
        self._usage: Usage | None = None
        self._remark: Failure | None = None
        self._is_committed = False

    def hand_over(self, item: Any) -> None:
        hooks = self._course.hooks
        self._usage = self._course.usage_in(item) or self._usage
        if hooks.inspect and (failure := hooks.inspect(item)):
            if failure.circumstance != "answered":
                raise Rejected(item, failure)
            self._remark = failure
        if hooks.commits is None or hooks.commits(item):
            self._attempt.content()
            if not self._is_committed:
                self._is_committed = True
                self._attempt.commit()
        self._handed_over = monotonic()

    def resume(self) -> None:
        if self._attempt.is_limited:
            self._attempt.excuse(monotonic() - self._handed_over)

    def end(self, value: Any) -> bool:
        self._course.count(self._usage)
        return self._course.completed(value, self._remark)

    def fail(self, error: BaseException) -> None:
        self._course.count(self._usage)
        if error is self.thrown:
            raise error
        self._course.raised(self._attempt, error)


def blocking_stream(course: Course, function: Callable[[Attempt], Iterable[Any]]) -> Generator[Any, Any, Any]:
    try:
        while isinstance(step := blocking.advance(course), Attempt):
            reading = _Reading(course, step)
            try:
                value = yield from _read(course, step, reading, function)
            except BaseException as error:
                reading.fail(error)
            else:
                if reading.end(value):
                    return value
    except BaseException:
        course.leave()
        raise
    if step.is_own:
        return step.value
    yield step.result()


def _read(
    course: Course, attempt: Attempt, reading: _Reading, function: Callable[[Attempt], Iterable[Any]]
) -> Generator[Any, Any, Any]:
    def delegate() -> Generator[Any, Any, Any]:
        return (yield from function(attempt))

    items = delegate()
    worker = blocking.Worker(course, attempt) if attempt.is_limited else None
    pull: Callable[[], Any] = partial(next, items)
    try:
        while True:
            try:
                item = worker.run(pull) if worker else pull()
            except StopIteration as stop:
                return stop.value
            reading.hand_over(item)
            try:
                pull = partial(items.send, (yield item))
            except Exception as error:
                reading.thrown, pull = error, partial(items.throw, error)
            finally:
                reading.resume()
    finally:
        if worker:
            worker.close(items.close)
        else:
            items.close()


async def async_stream(course: Course, function: Callable[[Attempt], AsyncIterable[Any]]) -> AsyncGenerator[Any, Any]:
    try:
        while isinstance(step := await asynchronous.advance(course), Attempt):
            reading = _Reading(course, step)
            items: Any = None
            try:
                try:
                    items = aiter(function(step))
                    pull: Callable[[], Any] = items.__anext__
                    while (item := await _pull(step, pull)) is not _END:
                        reading.hand_over(item)
                        try:
                            sent = yield item
                            pull = items.__anext__ if sent is None else partial(items.asend, sent)
                        except Exception as error:
                            reading.thrown = error
                            if not hasattr(items, "athrow"):
                                raise
                            pull = partial(items.athrow, error)
                        reading.resume()
                finally:
                    if hasattr(items, "aclose"):
                        await items.aclose()
            except BaseException as error:
                reading.fail(error)
            else:
                if reading.end(None):
                    return
    except BaseException:
        course.leave()
        raise
    if not step.is_own:
        yield step.result()


_END = object()


async def _pull(attempt: Attempt, pull: Callable[[], Any]) -> Any:
    with Alarm(attempt) if attempt.is_limited else nullcontext():
        try:
            return await pull()
        except StopAsyncIteration:
            return _END
