"""Sleeping and timing out in sync code."""

from __future__ import annotations

import inspect
import os
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future, wait
from contextlib import closing
from contextvars import copy_context
from functools import partial
from queue import SimpleQueue
from typing import Any

from undaunted._driver import late, nesting
from undaunted._driver.attempt import LONGEST_SLEEP, Attempt, Expired
from undaunted._driver.course import Course, End, Wait
from undaunted._errors import NotApplied

# A function that never returns keeps its thread for ever.
_MOST_ABANDONED = 256
_abandoned: dict[str, set[Worker]] = {}

if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_abandoned.clear)


def advance(course: Course) -> Attempt | End:
    """Takes the call to its next attempt or its end, on this thread."""
    # Not an `Event`, whose Python code could lose a Ctrl-C inside a waker, nor a `SimpleQueue`, whose `get`
    # blocks for ever in some Pythons if a short timeout passes at the wrong moment.
    bell = threading.Lock()
    bell.acquire()
    with closing(course.advance(bell.release)) as steps:
        answer = None
        while True:
            try:
                request = steps.send(answer)
            except StopIteration as stop:
                step: Attempt | End = stop.value
                return step
            if inspect.iscoroutine(request):
                request.close()
                raise TypeError(f"{request.__qualname__} is async, so it cannot be a hook of a sync call")
            answer = request
            if isinstance(request, Wait):
                answer = None
                _sleep(request, bell)


def _sleep(pause: Wait, bell: threading.Lock) -> None:
    if pause.seconds is None:
        bell.acquire()
    elif pause.is_plain:
        time.sleep(pause.seconds)
    else:
        bell.acquire(timeout=min(pause.seconds, LONGEST_SLEEP))


class Worker:
    """Runs one attempt on a thread of its own, which can be left behind. A thread cannot be killed."""

    def __init__(self, course: Course, attempt: Attempt) -> None:
        self._course = course
        self._attempt = attempt
        self._name = course.plan.targets[attempt.target_index].name
        if len(_abandoned.get(self._name, ())) >= _MOST_ABANDONED:
            raise NotApplied(f"{self._name} was not called: {_MOST_ABANDONED} calls that timed out are still running")
        self._jobs: SimpleQueue[tuple[Callable[[], Any], Future[Any]] | None] = SimpleQueue()
        threading.Thread(target=copy_context().run, args=[self._work], name=self._name, daemon=True).start()

    def run(self, job: Callable[[], Any]) -> Any:
        """The job's result, or `Expired` when the attempt's time is up."""
        future = self._submit(job)
        try:
            while not future.done():
                patience = self._attempt.patience()
                if patience <= 0:
                    raise Expired(self._attempt)
                wait([future], patience)
        except BaseException:
            self._abandon(future)
            raise
        return future.result()

    def close(self, last_job: Callable[[], Any] | None = None) -> None:
        """Lets the thread end. The last job is waited for, unless the thread is stuck."""
        future = last_job and self._submit(last_job)
        self._jobs.put(None)
        if future and self not in _abandoned.get(self._name, ()):
            wait([future], max(self._attempt.patience(), 0))

    def _submit(self, job: Callable[[], Any]) -> Future[Any]:
        future: Future[Any] = Future()
        self._jobs.put((job, future))
        return future

    def _work(self) -> None:
        nesting.enter(self._attempt.inner_writes)
        for job, future in iter(self._jobs.get, None):
            fulfil(future, job)

    def _abandon(self, future: Future[Any]) -> None:
        self._attempt.abandoned = True
        stuck = _abandoned.setdefault(self._name, set())
        stuck.add(self)
        future.add_done_callback(lambda _: stuck.discard(self))
        if straggler := self._course.machine.late():
            grace = threading.Timer(straggler.grace, straggler.give_up)
            grace.daemon = True
            grace.start()
            future.add_done_callback(lambda _: late.record(self._course, straggler, future.result))
            future.add_done_callback(lambda _: grace.cancel())


def fulfil(future: Future[Any], job: Callable[[], Any]) -> None:
    """Runs `job` here, and leaves its result, or whatever it raises, in `future`."""
    try:
        future.set_result(job())
    except BaseException as error:
        future.set_exception(error)


def within_time(course: Course, attempt: Attempt, function: Callable[[Attempt], Any]) -> Any:
    worker = Worker(course, attempt)
    try:
        return worker.run(partial(function, attempt))
    finally:
        worker.close()
