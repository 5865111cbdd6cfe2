"""Threads for sync code that may have to be left behind. A thread cannot be killed."""

from __future__ import annotations

import os
import threading
from collections.abc import Callable
from concurrent.futures import Future
from contextvars import copy_context
from queue import SimpleQueue
from typing import Any

from undaunted._driver import nesting
from undaunted._driver.attempt import Attempt
from undaunted._errors import NotApplied

# A function that never returns keeps its thread for ever.
_MOST_ABANDONED = 256
_abandoned: dict[str, set[Worker]] = {}

if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_abandoned.clear)


class Worker:
    """The thread of one attempt at the target `name`."""

    def __init__(self, name: str, attempt: Attempt) -> None:
        if len(_abandoned.get(name, ())) >= _MOST_ABANDONED:
            raise NotApplied(f"{name} was not called: {_MOST_ABANDONED} calls that timed out are still running")
        self._name = name
        self._jobs: SimpleQueue[tuple[Future[Any], Callable[[], Any]] | None] = SimpleQueue()
        threading.Thread(target=copy_context().run, args=[self._work, attempt], name=name, daemon=True).start()

    def submit(self, job: Callable[[], Any]) -> Future[Any]:
        future: Future[Any] = Future()
        self._jobs.put((future, job))
        return future

    def finish(self, last_job: Callable[[], Any]) -> Future[Any]:
        future = self.submit(last_job)
        self._jobs.put(None)
        return future

    def abandon(self, running: Future[Any], last_job: Callable[[], Any]) -> None:
        stuck = _abandoned.setdefault(self._name, set())
        stuck.add(self)
        running.add_done_callback(lambda _: stuck.discard(self))
        self.finish(last_job)

    def _work(self, attempt: Attempt) -> None:
        nesting.enter(attempt)
        for future, job in iter(self._jobs.get, None):
            fulfil(future, job)


def start_thread(job: Callable[[], Any]) -> Future[Any]:
    """Runs `job` on a thread of its own, which keeps neither a pool's place nor the process."""
    future: Future[Any] = Future()
    # Or whoever stopped waiting could cancel it, and the result would have nowhere to go.
    future.set_running_or_notify_cancel()
    threading.Thread(target=copy_context().run, args=[fulfil, future, job], daemon=True).start()
    return future


def fulfil(future: Future[Any], job: Callable[[], Any]) -> None:
    """Runs `job` here, and leaves its result, or whatever it raises, in `future`."""
    try:
        future.set_result(job())
    except BaseException as error:
        future.set_exception(error)


def outcome(future: Future[Any]) -> tuple[Any, BaseException | None]:
    """What a finished job returned, or else what it raised."""
    error = future.exception()
    return (future.result(), None) if error is None else (None, error)
