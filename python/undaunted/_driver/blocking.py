"""Running a call in sync code."""

from __future__ import annotations

import inspect
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future, wait
from contextlib import closing, suppress
from functools import partial
from typing import Any

from undaunted._driver.attempt import Attempt
from undaunted._driver.runner import Exchange, Item, Runner
from undaunted._driver.state import CallState, End, Limited
from undaunted._driver.threads import Worker, fulfil, outcome, start_thread

_LONGEST_SLEEP = 86400.0


class BlockingRunner(Runner):
    """An attempt that the machine may abandon runs on a thread of its own, and any other on the caller's."""

    def __init__(self, call: CallState, exchange: Callable[[Attempt], Exchange]) -> None:
        # Not an `Event`, whose Python code could lose a Ctrl-C inside a waker, nor a `SimpleQueue`, whose `get`
        # blocks for ever in some Pythons if a short timeout passes at the wrong moment.
        self._wakeup = threading.Lock()
        self._wakeup.acquire()
        super().__init__(call, exchange, self._wakeup.release)
        self._workers: dict[Exchange, Worker] = {}
        self._pieces: dict[Exchange, Future[Any]] = {}

    def next(self) -> Item | End:
        """Takes the call to its next item, or to its end."""
        while True:
            for exchange in [each for each, piece in self._pieces.items() if piece.done()]:
                self._settle(exchange, self._pieces.pop(exchange))
            seconds = self._attend()
            if item := self._item:
                self._item = None
                return item
            if step := self._step:
                self._step = None
                if end := self._answer(*step):
                    return end
            elif idle := [each for each in self._running.values() if each not in self._pieces]:
                self._work(idle[0])
            else:
                self._sleep(seconds)

    def _start(self, exchange: Exchange) -> None:
        if not self._call.plan.has_timers:
            return
        try:
            self._workers[exchange] = Worker(self._call.target_name(exchange.attempt), exchange.attempt)
        except Exception as error:
            self._take(exchange, None, error)
        else:
            # At once, since the machine counts it as sent.
            self._work(exchange)

    def _work(self, exchange: Exchange) -> None:
        if worker := self._workers.get(exchange):
            self._pieces[exchange] = piece = worker.submit(exchange.work)
            piece.add_done_callback(partial(_release, self._wakeup))
        else:
            piece = Future()
            fulfil(piece, exchange.work)
            self._settle(exchange, piece)

    def _settle(self, exchange: Exchange, piece: Future[Any]) -> None:
        try:
            self._take(exchange, *outcome(piece))
        finally:
            if exchange.attempt.number not in self._running:
                with suppress(Exception):
                    self._close(exchange)

    def _stop(self, exchange: Exchange, grace: float | None) -> None:
        piece = self._pieces.pop(exchange, None)
        if piece is None:
            return self._close(exchange)
        self._workers.pop(exchange).abandon(piece, exchange.close)
        if grace is not None:
            timer = threading.Timer(grace, self._call.machine.forget, [exchange.attempt.number])
            timer.daemon = True
            timer.start()
            piece.add_done_callback(lambda _: exchange.take(*outcome(piece)))
            piece.add_done_callback(lambda _: timer.cancel())

    def _close(self, exchange: Exchange) -> None:
        if worker := self._workers.pop(exchange, None):
            wait([worker.finish(exchange.close)], exchange.attempt.timeout)
        else:
            exchange.close()

    def _sleep(self, seconds: float) -> None:
        if (plain := self._plain_sleep(seconds)) is None:
            self._wakeup.acquire(timeout=min(seconds, _LONGEST_SLEEP))
        else:
            time.sleep(plain)
            self._slept(plain)

    def _answer(self, step: str, details: Any) -> End | None:
        with closing(self._call.answer(step, details)) as requests:
            resume: Callable[[Any], Any] = requests.send
            answer: Any = None
            while True:
                try:
                    answer = resume(answer)
                except StopIteration as stop:
                    end: End | None = stop.value
                    return end
                resume = requests.send
                if isinstance(answer, Limited):
                    try:
                        answer = _within_limit(answer)
                    except BaseException as error:
                        resume, answer = requests.throw, error
                if inspect.iscoroutine(answer):
                    answer.close()
                    raise TypeError(f"{answer.__qualname__} is async, so it cannot be a hook of a sync call")


def _within_limit(hook: Limited) -> Any:
    return start_thread(hook.function).result(hook.seconds) if hook.may_change_thread else hook.function()


def _release(wakeup: threading.Lock, _: object) -> None:
    with suppress(RuntimeError):
        wakeup.release()
