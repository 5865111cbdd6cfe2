"""Running a call under asyncio."""

from __future__ import annotations

import asyncio
import inspect
from collections.abc import Callable
from contextlib import nullcontext, suppress
from contextvars import copy_context
from functools import partial
from typing import Any

from undaunted._driver import nesting
from undaunted._driver.alarm import COUNTS_CANCELS, Alarm
from undaunted._driver.attempt import Attempt
from undaunted._driver.runner import Exchange, Item, Runner
from undaunted._driver.state import CallState, End, Limited
from undaunted._driver.threads import start_thread

# The event loop holds its tasks only weakly.
_tasks: set[asyncio.Task[None]] = set()


class _Wakeup:
    """Gets the caller's attention, whether it is asleep or inside an attempt."""

    def __init__(self) -> None:
        self.woken = asyncio.Event()
        self.alarm: Alarm | None = None

    def wake(self) -> None:
        self.woken.set()
        if self.alarm:
            self.alarm.check()


class AsyncRunner(Runner):
    """An attempt runs in the caller's own task, as it would without us. A write or a hedge has a task of its own."""

    _is_async = True

    def __init__(self, call: CallState, exchange: Callable[[Attempt], Exchange]) -> None:
        self._loop = asyncio.get_running_loop()
        self._wakeup = _Wakeup()
        super().__init__(call, exchange, partial(self._loop.call_soon_threadsafe, self._wakeup.wake))
        # A hedge is started by a timer, whose context may be another call's.
        self._context = copy_context()
        self._inline: Exchange | None = None
        self._tasks: dict[Exchange, asyncio.Task[None]] = {}
        self._cancelled: list[asyncio.Task[None]] = []
        self._item_wanted = asyncio.Event()
        self._escaping: BaseException | None = None

    async def next(self) -> Item | End:
        """Takes the call to its next item, or to its end."""
        self._item_wanted.set()
        while True:
            if self._escaping is not None:
                raise self._escaping
            seconds = self._attend()
            if self._is_unwinding:
                with suppress(Exception):
                    await self.unwind()
            elif item := self._item:
                self._item = None
                return item
            elif step := self._step:
                self._step = None
                if end := await self._answer(*step):
                    return end
            elif self._inline:
                await self._work_inline(self._inline, seconds)
            else:
                await self._sleep(seconds)

    def leave(self) -> None:
        if self._call.write is None:
            self._cancelled += [task for each, task in self._tasks.items() if each.attempt.number in self._running]
        super().leave()

    async def unwind(self) -> None:
        """Waits for the attempts that are over to release what they hold."""
        cancelled, self._cancelled = self._cancelled, []
        if self._inline and self._inline.attempt.number not in self._running:
            inline, self._inline = self._inline, None
            await inline.aclose()
        if cancelled:
            await asyncio.wait(cancelled)

    @property
    def _is_unwinding(self) -> bool:
        return bool(self._cancelled or (self._inline and self._inline.attempt.number not in self._running))

    def _start(self, exchange: Exchange) -> None:
        call = self._call
        if len(self._running) == 1 and call.write is None and (COUNTS_CANCELS or not call.plan.has_timers):
            self._inline = exchange
            return
        context = self._context if self._inline else copy_context()
        self._tasks[exchange] = task = context.run(self._loop.create_task, self._work_apart(exchange))
        _tasks.add(task)
        task.add_done_callback(_tasks.discard)

    def _stop(self, exchange: Exchange, grace: float | None) -> None:
        task = self._tasks.pop(exchange, None)
        if task is None:
            return
        if grace is not None:
            timer = self._loop.call_later(grace, task.cancel)
            task.add_done_callback(lambda _: timer.cancel())
            return
        task.cancel()
        # A retry waits for the attempt that it replaces, but a winner does not wait for the loser.
        if exchange.attempt.timeout_error:
            self._cancelled.append(task)

    async def _work_inline(self, exchange: Exchange, seconds: float) -> None:
        self._wakeup.alarm = Alarm(exchange.attempt, seconds, self._attend) if self._call.plan.has_timers else None
        value, raised = None, None
        try:
            with self._wakeup.alarm or nullcontext():
                value = await exchange.work()
        except BaseException as error:
            raised = error
        self._wakeup.alarm = None
        self._take(exchange, value, raised)

    async def _work_apart(self, exchange: Exchange) -> None:
        nesting.enter(exchange.attempt)
        try:
            while await self._work_once(exchange):
                self._item_wanted.clear()
                await self._item_wanted.wait()
        finally:
            self._tasks.pop(exchange, None)
            with suppress(Exception):
                await exchange.aclose()

    async def _work_once(self, exchange: Exchange) -> bool:
        """Returns whether the attempt goes on."""
        value, raised = None, None
        try:
            value = await exchange.work()
        except BaseException as error:
            raised = error
        try:
            self._take(exchange, value, raised)
        except BaseException as error:
            if not exchange.attempt.is_abandoned:
                self._escaping = error
                self.leave()
        with suppress(RuntimeError):
            # It is raised if the loop has closed, and the task is being collected.
            self._loop.call_soon(self._wakeup.wake)
        return exchange.attempt.number in self._running

    async def _sleep(self, seconds: float) -> None:
        if (plain := self._plain_sleep(seconds)) is not None:
            await asyncio.sleep(plain)
            return self._slept(plain)
        timer = self._loop.call_later(seconds, self._wakeup.wake)
        try:
            await self._wakeup.woken.wait()
        finally:
            self._wakeup.woken.clear()
            timer.cancel()

    async def _answer(self, step: str, details: Any) -> End | None:
        requests = self._call.answer(step, details)
        resume: Callable[[Any], Any] = requests.send
        answer: Any = None
        while True:
            try:
                answer = resume(answer)
            except StopIteration as stop:
                end: End | None = stop.value
                return end
            resume = requests.send
            try:
                if isinstance(answer, Limited):
                    answer = await asyncio.wait_for(_call_hook(answer), answer.seconds)
                elif inspect.isawaitable(answer):
                    answer = await answer
            except BaseException as error:
                resume, answer = requests.throw, error


async def _call_hook(hook: Limited) -> Any:
    # Only calling it shows whether it is async.
    answer = await asyncio.wrap_future(start_thread(hook.function)) if hook.may_change_thread else hook.function()
    return await answer if inspect.isawaitable(answer) else answer
