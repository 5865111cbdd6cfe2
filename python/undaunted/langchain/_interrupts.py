"""Lets a retry use the answers that an earlier attempt was given.

LangGraph numbers a task's calls of `interrupt()`, and the subgraphs that it runs, and finds the answer or checkpoint
of each by its number. Left alone, a retry would draw new numbers, and so ask a person the same question again.
"""

from __future__ import annotations

import threading
from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager
from contextvars import ContextVar
from itertools import count
from types import MappingProxyType

from undaunted._agent.context import setting
from undaunted.langchain._private import replace_counters

Counter = Callable[[], int]

# Parallel calls of a `ToolNode` share their task's counters.
_replacing = threading.Lock()
_of_the_attempt: ContextVar[Mapping[Counter, Counter]] = ContextVar("undaunted_counters", default=MappingProxyType({}))


class Questions:
    """The questions of one call."""

    def __init__(self) -> None:
        with _replacing:
            self._counters = replace_counters(lambda it: it if isinstance(it, _Redirected) else _Redirected(it))
        self._outer = _of_the_attempt.get()
        self._drawn: dict[tuple[Counter, int], list[int]] = {}

    def attempt(self, asker: int = 0) -> AbstractContextManager[None]:
        """Within it, the numbers that `asker` has drawn come again. What one tool was told is no answer for another."""
        return setting(_of_the_attempt, {**self._outer, **{it: self._replaying(it, asker) for it in self._counters}})

    def _replaying(self, counter: Counter, asker: int) -> Counter:
        drawn, positions = self._drawn.setdefault((counter, asker), []), count()

        def draw() -> int:
            if (position := next(positions)) < len(drawn):
                return drawn[position]
            with setting(_of_the_attempt, self._outer):
                drawn.append(number := counter())
            return number

        return draw


class _Redirected:
    """One of a task's counters, for which the attempt under way may have its own."""

    def __init__(self, counter: Counter) -> None:
        self._counter = counter

    def __call__(self) -> int:
        return _of_the_attempt.get().get(self, self._counter)()
