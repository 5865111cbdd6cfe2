"""Carries wakes from the engine's thread to the calls that they are for.

The engine's thread must run no Python code: the interpreter ends a thread that does so while the process exits, which
would abort it. So that thread only adds a number to a queue, and a daemon thread of Python's own does the rest.
"""

from __future__ import annotations

import itertools
import os
import sys
import threading
from collections.abc import Callable
from functools import partial
from queue import SimpleQueue

from undaunted._log import logger


class Relay:
    def __init__(self) -> None:
        self._woken: SimpleQueue[int] = SimpleQueue()
        self._listeners: dict[int, Callable[[], object]] = {}
        self._numbers = itertools.count()
        self._thread = threading.Thread(target=self._run, name="undaunted", daemon=True)
        self._thread.start()

    def listen(self, listener: Callable[[], object]) -> tuple[Callable[[], object], Callable[[], object]]:
        """A function that has `listener` called soon, and one that ends that. The listener must not block."""
        number = next(self._numbers)
        self._listeners[number] = listener
        return partial(self._woken.put, number), partial(self._listeners.pop, number, None)

    def can_wake(self) -> bool:
        """Whether this thread may wait for it: not after a fork, at exit, or in a finalizer that runs on the relay."""
        return self is _relay and not sys.is_finalizing() and threading.get_ident() != self._thread.ident

    def _run(self) -> None:
        while True:
            self._tell(self._woken.get())

    def _tell(self, number: int) -> None:
        try:
            if listener := self._listeners.get(number):
                listener()
        except Exception:
            logger.exception("a wrapped call could not be woken")


_relay: Relay | None = None
_starting = threading.Lock()


def relay() -> Relay:
    """This process's own."""
    global _relay
    with _starting:
        _relay = _relay or Relay()
        return _relay


def _forget() -> None:
    global _relay, _starting
    _relay, _starting = None, threading.Lock()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_forget)
