"""A sync client's call. Each attempt has a thread, so that the caller's own only waits, and can be interrupted."""

from __future__ import annotations

import threading
import time
from collections.abc import Iterator
from contextlib import closing, suppress
from queue import Empty, SimpleQueue
from types import ModuleType
from typing import Any

from undaunted._wrap.call import Call, Send
from undaunted._wrap.hang_up import Line
from undaunted._wrap.route import Route

# Ctrl-C does not interrupt a wait on Windows, nor one that begins just after the signal has arrived.
_LOOK_UP_EVERY = 0.2
# The engine ends a call at once, unless the garbage collector is closing it on a thread that the engine needs.
_LONGEST_CLOSE = 10.0


class BlockingCall(Call):
    def __init__(self, route: Route, httpx: ModuleType, request: Any, send: Send) -> None:
        super().__init__(route, httpx, request, send)
        self._news: SimpleQueue[None] = SimpleQueue()
        self._running: dict[int, tuple[Line, threading.Semaphore]] = {}

    def response(self, stream: object) -> Any:
        try:
            self.begin()
            return self._response(self._reply(), stream)
        except BaseException:
            self.close()
            raise

    def chunks(self) -> Iterator[bytes]:
        while (chunk := self._chunk(self._reply())) is not None:
            yield chunk

    def close(self) -> None:
        self.cancel()
        limit = time.monotonic() + _LONGEST_CLOSE
        while self._engine_call and not self._is_done and time.monotonic() < limit and self._relay.can_wake():
            self._wait()
        self._publish()

    def _reply(self) -> tuple[Any, ...]:
        while (reply := self._next_reply()) is None:
            self._wait()
        return reply

    def _wait(self) -> None:
        with suppress(Empty):
            self._news.get(timeout=_LOOK_UP_EVERY)

    def _on_wake(self) -> None:
        self._obey()
        if self._news.empty():
            self._news.put(None)

    def _start(self, number: int, request: Any) -> None:
        running = self._running[number] = Line(request), threading.Semaphore(0)
        arguments = [self._run, number, request, *running]
        threading.Thread(target=self._context.copy().run, args=arguments, name="undaunted", daemon=True).start()

    def _abort(self, number: int) -> None:
        if running := self._running.get(number):
            running[0].hang_up()
            running[1].release()

    def _resume(self, number: int) -> None:
        if running := self._running.get(number):
            running[1].release()

    def _run(self, number: int, request: Any, line: Line, room: threading.Semaphore) -> None:
        try:
            with line, closing(self._send_attempt(number, request)) as response:
                line.connected(response)
                native = self._hear_head(number, request, response)
                for chunk in () if line.is_hung_up else response.iter_bytes():
                    if not native.chunk(number, chunk):
                        room.acquire()
                    if line.is_hung_up:
                        break
            native.end(number)
        except BaseException as error:
            if not line.is_hung_up:
                self._fail(number, error)
        finally:
            del self._running[number]
