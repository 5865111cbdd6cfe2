"""Keeps tool calls in the order that ADK gives them.

ADK starts parallel calls one after another on the event loop, so each runs undisturbed until it awaits something, and
a sync function runs alone from start to end. Tools rely on that without knowing it. A wrapped call would lose it by
waiting for the ledger, or by moving to a thread so that it can time out.
"""

from __future__ import annotations

import asyncio
import functools
import inspect
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import asynccontextmanager, contextmanager
from contextvars import ContextVar
from typing import Any
from weakref import WeakValueDictionary

from google.adk.tools.base_tool import BaseTool
from google.adk.tools.function_tool import FunctionTool
from google.adk.tools.tool_context import ToolContext

from undaunted import NotApplied
from undaunted._agent.context import setting
from undaunted._driver import Attempt
from undaunted._driver.threads import start_thread
from undaunted._wrappers import Form, form_of
from undaunted.adk._twins import twin

_locks: WeakValueDictionary[object, asyncio.Lock] = WeakValueDictionary()
_current: ContextVar[tuple[Turn, Attempt]] = ContextVar("undaunted_turn")


class _Place:
    """A place in one of the running loop's queues. Leaving it twice is harmless."""

    def __init__(self, *queue: object) -> None:
        self._lock = _locks.setdefault((asyncio.get_running_loop(), *queue), asyncio.Lock())
        self._is_held = False

    @property
    def must_wait(self) -> bool:
        return self._lock.locked() and not self._is_held

    async def take(self) -> None:
        if not self._is_held:
            await self._lock.acquire()
            self._is_held = True

    def leave(self) -> None:
        if self._is_held:
            self._is_held = False
            self._lock.release()


class Turn:
    """One call's turn. It lasts until the call ends, or until an attempt fails or awaits something."""

    def __init__(self, context: ToolContext) -> None:
        self._among_calls = _Place(context.invocation_id, context.branch)
        # A loop runs one sync function at a time, whichever session it is for.
        self._among_threads = _Place()
        self._at_first_await: asyncio.Handle | None = None
        self._is_over = False

    @asynccontextmanager
    async def taken(self) -> AsyncIterator[None]:
        await self._among_calls.take()
        try:
            yield
        finally:
            self._is_over = True
            self.pass_on()

    @contextmanager
    def attempt(self, attempt: Attempt) -> Iterator[None]:
        self._at_first_await = at_first_await = asyncio.get_running_loop().call_soon(self.pass_on)
        try:
            with setting(_current, (self, attempt)):
                yield
        finally:
            at_first_await.cancel()

    def pass_on(self) -> None:
        self._among_calls.leave()
        self._among_threads.leave()

    async def in_a_thread(self, attempt: Attempt, function: Callable[[], Any]) -> Any:
        if self._at_first_await:
            self._at_first_await.cancel()
        if self._among_threads.must_wait:
            # The time that another call takes is no part of this one's timeout.
            attempt.signal("paused")
        await self._among_threads.take()
        attempt.signal("resumed")
        try:
            # A signal after "resumed" also restarts the attempt's timer.
            if not attempt.signal("bytes"):
                raise NotApplied("the call ended while it waited for its turn")
            result = await asyncio.wrap_future(start_thread(function))
        finally:
            # A write outlives a call that is cancelled, and then nobody else is left to end the turn.
            if self._is_over:
                self.pass_on()
        if not inspect.isawaitable(result):
            return result
        self.pass_on()
        return await result


def off_the_loop(tool: BaseTool) -> BaseTool:
    """The tool with its sync function on a thread, since no timeout can fire while that blocks the event loop."""
    if not isinstance(tool, FunctionTool) or form_of(tool.func) != Form(is_async=False, is_stream=False):
        return tool

    @functools.wraps(tool.func)
    async def in_a_thread(*args: Any, **kwargs: Any) -> Any:
        turn, attempt = _current.get()
        return await turn.in_a_thread(attempt, functools.partial(tool.func, *args, **kwargs))

    return twin(tool, func=in_a_thread)
