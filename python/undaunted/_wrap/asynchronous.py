"""An async client's call. Each attempt is a task on the caller's loop."""

from __future__ import annotations

import asyncio
from collections.abc import AsyncIterator
from contextlib import aclosing
from types import ModuleType
from typing import Any

from undaunted._wrap.call import Call, Send
from undaunted._wrap.route import Route

# A loop keeps no hold on its tasks, and an attempt may still be closing its connection when its call has gone.
_tasks: set[asyncio.Task[None]] = set()


class AsyncCall(Call):
    def __init__(self, route: Route, httpx: ModuleType, request: Any, send: Send) -> None:
        super().__init__(route, httpx, request, send)
        try:
            self._loop = asyncio.get_running_loop()
        except RuntimeError:
            raise RuntimeError("a wrapped async client needs asyncio, and no asyncio loop is running") from None
        self._news = asyncio.Event()
        self._running: dict[int, tuple[asyncio.Task[None], asyncio.Semaphore]] = {}
        self._aborted: set[int] = set()

    async def response(self, stream: object) -> Any:
        try:
            self.begin()
            return self._response(await self._reply(), stream)
        except BaseException:
            await self.close()
            raise

    async def chunks(self) -> AsyncIterator[bytes]:
        while (chunk := self._chunk(await self._reply())) is not None:
            yield chunk

    async def close(self) -> None:
        """If this is cancelled in turn, the attempts are still stopped, a moment later."""
        self.cancel()
        while self._engine_call and not self._is_done:
            await self._wait()
        if closing := [task for task, _ in self._running.values()]:
            # A transport that ignores its cancellation must not hold up the caller.
            await asyncio.wait(closing, timeout=0.1)
        self._publish()

    async def _reply(self) -> tuple[Any, ...]:
        while (reply := self._next_reply()) is None:
            await self._wait()
        return reply

    async def _wait(self) -> None:
        self._news.clear()
        await self._news.wait()

    def _on_wake(self) -> None:
        try:
            self._loop.call_soon_threadsafe(self._on_news, context=self._context)
        except RuntimeError:
            # The loop has been closed, and the attempts have gone with it.
            self.cancel()
            self._stop_listening()

    def _on_news(self) -> None:
        self._obey()
        self._news.set()

    def _start(self, number: int, request: Any) -> None:
        room = asyncio.Semaphore(0)
        task = self._loop.create_task(self._run(number, request, room), name="undaunted")
        self._running[number] = task, room
        _tasks.add(task)
        task.add_done_callback(lambda _: self._on_end(number, task))

    def _on_end(self, number: int, task: asyncio.Task[None]) -> None:
        _tasks.discard(task)
        del self._running[number]
        if task.cancelled() and number not in self._aborted:
            # Somebody else has cancelled it, as a loop does that is shutting down.
            self.cancel()

    def _abort(self, number: int) -> None:
        if running := self._running.get(number):
            self._aborted.add(number)
            running[0].cancel()

    def _resume(self, number: int) -> None:
        if running := self._running.get(number):
            running[1].release()

    async def _run(self, number: int, request: Any, room: asyncio.Semaphore) -> None:
        try:
            async with aclosing(await self._send_attempt(number, request)) as response:
                native = self._hear_head(number, request, response)
                async for chunk in response.aiter_bytes():
                    if not native.chunk(number, chunk):
                        await room.acquire()
                    if number in self._aborted:
                        break
            native.end(number)
        except asyncio.CancelledError:
            raise
        except BaseException as error:
            if number not in self._aborted:
                self._fail(number, error)
