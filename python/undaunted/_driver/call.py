"""The four ways to make a call: sync or async, for a value or for a stream."""

from __future__ import annotations

from collections.abc import AsyncGenerator, AsyncIterable, Awaitable, Callable, Generator, Iterable
from functools import partial
from typing import Any, TypeVar, cast

from undaunted._driver.asynchronous import AsyncRunner
from undaunted._driver.attempt import Attempt, Order
from undaunted._driver.blocking import BlockingRunner
from undaunted._driver.runner import Exchange, Item
from undaunted._driver.state import CallState, End
from undaunted._driver.streams import AsyncStream, BlockingStream

T = TypeVar("T")


class Call(CallState):
    """One call of an operation. Each method runs `function` once for each attempt, and two may overlap."""

    def run(self, function: Callable[[Attempt], T]) -> T:
        return self.resume(function, None)

    def resume(self, function: Callable[[Attempt], T], order: Order | None, raised: BaseException | None = None) -> T:
        """Goes on from the machine's first order, if it gave one, and what that attempt `raised`, if it was made."""
        runner = BlockingRunner(self, partial(Exchange, self, function))
        try:
            if order:
                runner.adopt(order, raised)
            end = cast(End, runner.next())
        except BaseException:
            runner.leave()
            raise
        return cast(T, end.result())

    async def arun(self, function: Callable[[Attempt], Awaitable[T]]) -> T:
        return await self.aresume(function, None)

    async def aresume(
        self, function: Callable[[Attempt], Awaitable[T]], order: Order | None, raised: BaseException | None = None
    ) -> T:
        """As `resume`."""
        runner = AsyncRunner(self, partial(Exchange, self, function))
        try:
            if order:
                runner.adopt(order, raised)
            end = cast(End, await runner.next())
        except BaseException:
            runner.leave()
            raise
        return cast(T, end.result())

    def stream(self, function: Callable[[Attempt], Iterable[T]]) -> Generator[T, Any, Any]:
        """Retries until an item has reached the caller."""
        runner = BlockingRunner(self, partial(BlockingStream, self, function))
        try:
            while isinstance(step := runner.next(), Item):
                source = cast(BlockingStream, step.source)
                try:
                    source.send((yield step.value))
                except Exception as error:
                    source.throw(error)
        except BaseException:
            runner.leave()
            raise
        if step.is_own:
            return step.value
        yield step.result()

    async def astream(self, function: Callable[[Attempt], AsyncIterable[T]]) -> AsyncGenerator[T, Any]:
        """As `stream`."""
        runner = AsyncRunner(self, partial(AsyncStream, self, function))
        try:
            while isinstance(step := await runner.next(), Item):
                source = cast(AsyncStream, step.source)
                try:
                    source.send((yield step.value))
                except Exception as error:
                    source.throw(error)
        except BaseException:
            runner.leave()
            await runner.unwind()
            raise
        if not step.is_own:
            yield step.result()
