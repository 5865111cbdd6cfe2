"""The four ways to make a call: sync or async, for a value or for a stream."""

from __future__ import annotations

from collections.abc import AsyncGenerator, AsyncIterable, Awaitable, Callable, Generator, Iterable
from typing import Any, TypeVar

from undaunted._driver import asynchronous, blocking, streams
from undaunted._driver.alarm import COUNTS_CANCELS, Alarm
from undaunted._driver.attempt import Attempt, Order
from undaunted._driver.course import Course

T = TypeVar("T")


class Call(Course):
    """One call of an operation. Each method runs `function` once for each attempt."""

    def run(self, function: Callable[[Attempt], T]) -> T:
        """An attempt that has a time limit runs on a thread of its own."""
        return self.resume(function, self.machine.begin())

    def resume(self, function: Callable[[Attempt], T], order: Order | None, raised: BaseException | None = None) -> T:
        """Goes on from the machine's first order, if it gave one, and what that attempt `raised`, if it was made."""
        try:
            step = self._due(order, raised) or blocking.advance(self)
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
        return await self.aresume(function, self.machine.begin())

    async def aresume(
        self, function: Callable[[Attempt], Awaitable[T]], order: Order | None, raised: BaseException | None = None
    ) -> T:
        """As `resume`."""
        try:
            step = self._due(order, raised) or await asynchronous.advance(self)
            while isinstance(step, Attempt):
                try:
                    if self.write is not None or (step.is_limited and not COUNTS_CANCELS):
                        value: T = await asynchronous.apart(self, step, function(step))
                    elif step.is_limited:
                        with Alarm(step):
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

    def _due(self, order: Order | None, raised: BaseException | None) -> Attempt | None:
        attempt = Attempt(self.machine, self.plan, order) if order else None
        if attempt is None or raised is None:
            return attempt
        self.raised(attempt, raised)
        return None
