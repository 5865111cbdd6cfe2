"""The four ways to make a call: sync or async, for a value or for a stream."""

from __future__ import annotations

import sys
from collections.abc import AsyncGenerator, AsyncIterable, Awaitable, Callable, Generator, Iterable
from typing import Any, TypeVar

from undaunted._driver import asynchronous, blocking, streams
from undaunted._driver.attempt import Attempt
from undaunted._driver.course import Course

T = TypeVar("T")

# Before 3.11, a task cannot tell its own timeout from its caller's cancellation.
_COUNTS_CANCELS = sys.version_info >= (3, 11)


class Call(Course):
    """One call of an operation. Each method runs `function` once for each attempt."""

    def run(self, function: Callable[[Attempt], T]) -> T:
        """An attempt that has a time limit runs on a thread of its own."""
        try:
            order = self.machine.begin()
            step = Attempt(self.machine, self.plan, order) if order else blocking.advance(self)
            while isinstance(step, Attempt):
                try:
                    value: T = blocking.within_time(self, step, function) if step.is_limited else function(step)
                except BaseException as error:
                    self.raised(step, error)
                else:
                    if self.returned(step, value):
                        return value
                step = blocking.advance(self)
        except BaseException:
            self.leave()
            raise
        value = step.result()
        return value

    async def arun(self, function: Callable[[Attempt], Awaitable[T]]) -> T:
        """A write runs as a task of its own, and any other attempt in the caller's."""
        try:
            order = self.machine.begin()
            step = Attempt(self.machine, self.plan, order) if order else await asynchronous.advance(self)
            while isinstance(step, Attempt):
                try:
                    if self.write is not None or (step.is_limited and not _COUNTS_CANCELS):
                        value: T = await asynchronous.apart(self, step, function(step))
                    elif step.is_limited:
                        with asynchronous.Alarm(step):
                            value = await function(step)
                    else:
                        value = await function(step)
                except BaseException as error:
                    self.raised(step, error)
                else:
                    if self.returned(step, value):
                        return value
                step = await asynchronous.advance(self)
        except BaseException:
            self.leave()
            raise
        value = step.result()
        return value

    def stream(self, function: Callable[[Attempt], Iterable[T]]) -> Generator[T, Any, Any]:
        """Retries until an item has reached the caller."""
        return streams.blocking_stream(self, function)

    def astream(self, function: Callable[[Attempt], AsyncIterable[T]]) -> AsyncGenerator[T, Any]:
        """Retries until an item has reached the caller."""
        return streams.async_stream(self, function)
