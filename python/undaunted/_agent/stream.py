"""Passes a model's chunks through the engine's stream holder, which says when each may go on."""

from __future__ import annotations

import asyncio
import json
import sys
from collections.abc import AsyncGenerator, AsyncIterator, Awaitable, Callable, Generator, Iterator, Sequence
from concurrent.futures import wait
from contextlib import aclosing
from functools import partial
from math import inf
from typing import Any, Generic, Literal, TypeAlias, TypedDict, TypeVar, cast, get_args

from undaunted import _native
from undaunted._classify import classify_for, passes_through
from undaunted._driver import Attempt
from undaunted._driver.attempt import Signal
from undaunted._driver.threads import Worker
from undaunted._failure import Failure, from_json, to_fields

T = TypeVar("T")

Hold: TypeAlias = Literal["opening", "tool-calls", "everything"]
HOLDS: tuple[Hold, ...] = get_args(Hold)

_END: Any = object()


class ToolCallFragment(TypedDict, total=False):
    index: int | None
    name: str | None
    arguments: str | None


class Chunk(TypedDict, total=False):
    """What a chunk, or a whole answer, holds. `thinking` opens a block of reasoning that shows nothing yet."""

    content: bool
    reasoning: bool
    thinking: bool
    tool_calls: list[ToolCallFragment]
    finish_reason: str | None


def judge(answer: Chunk, attempt: Attempt | None) -> Failure | None:
    """Classifies a whole answer, by the rules of the attempt's call."""
    failure = _native.judge_answer(_json(answer), attempt.machine if attempt else None)
    return None if failure is None else from_json(failure)


class HeldStream(Generic[T]):
    """One stream, inside these attempts. Stacked middleware has one for each layer.

    `error_for` makes the exception for a failure that came as none. Unless it `is_shown`, a release commits nothing.
    """

    def __init__(
        self,
        attempts: Sequence[Attempt],
        describe: Callable[[T], Chunk],
        error_for: Callable[[Failure], Exception],
        *,
        hold: Hold,
        must_finish: bool,
        is_shown: bool,
    ) -> None:
        self.held: list[T] = []
        self.doubt: Failure | None = None
        """What is wrong with an answer that is whole, but worth asking for again. Its chunks are left in `held`."""
        self.remark: Failure | None = None
        self.has_finish_reason = False
        self.has_committed = False
        self._attempts = attempts
        self._describe = describe
        self._error_for = error_for
        self._is_shown = is_shown
        self._holder = _native.Holder(hold, must_finish, attempts[-1].machine if attempts else None)
        self._tail_wait: float | None = None

    def over(self, chunks: Iterator[T]) -> Generator[T, None, None]:
        # Only another thread's read can be given up, and a generator must keep to one thread's context.
        worker = Worker("model stream", self._attempts[-1]) if self._time_left() < inf else None
        read = partial(next, chunks, _END)
        broke = None
        try:
            while True:
                try:
                    chunk = self._read_on(worker, read) if worker else read()
                except Exception as error:
                    chunk, broke = _END, error
                if chunk is _END:
                    break
                yield from self._push(chunk)
        finally:
            if worker:
                worker.finish(getattr(chunks, "close", tuple))
        yield from self._end(broke)

    async def aover(self, chunks: AsyncIterator[T]) -> AsyncGenerator[T, None]:
        broke = None
        async with aclosing(cast(Any, chunks)):
            while True:
                try:
                    chunk = await _within(self._tail_wait, anext(chunks, _END))
                except Exception as error:
                    chunk, broke = _END, error
                if chunk is _END:
                    break
                for ready in self._push(chunk):
                    yield ready
        for ready in self._end(broke):
            yield ready

    def _read_on(self, worker: Worker, read: Callable[[], T]) -> T:
        reading = worker.submit(read)
        if not wait([reading], self._tail_wait).done:
            raise TimeoutError
        return cast(T, reading.result())

    def _push(self, chunk: T) -> list[T]:
        self.held.append(chunk)
        described = self._describe(chunk)
        self.has_finish_reason |= bool(described.get("finish_reason"))
        return self._follow(*self._holder.push(_json(described)), None)

    def _end(self, broke: Exception | None) -> list[T]:
        if broke is not None and passes_through(broke):
            raise broke
        failure = None if broke is None else json.dumps(to_fields(classify_for(broke, model=True)))
        return self._follow(*self._holder.end(failure), broke)

    def _follow(self, verdict: str, failure: str, signals: Sequence[Signal], broke: Exception | None) -> list[T]:
        self._pass_on(signals)
        if verdict == "broken":
            raise self._error_for(from_json(failure)) if broke is None else broke
        if verdict == "doubtful":
            self.doubt = from_json(failure)
        if verdict != "release":
            return []
        self.remark = from_json(failure) if failure else None
        released, self.held = self.held, []
        return released

    def _pass_on(self, signals: Sequence[Signal]) -> None:
        for signal in signals:
            if signal != "committed" or self._is_shown:
                self.has_committed |= signal == "committed"
                for attempt in self._attempts:
                    attempt.insist(signal)
        if "answered" in signals:
            # A framework delivers even a whole answer only if its stream ends, so when time is up we end that.
            if self._tail_wait is None and (seconds := self._time_left()) < inf:
                self._tail_wait = seconds
            for attempt in self._attempts:
                attempt.signal("stalled")

    def _time_left(self) -> float:
        return min((attempt.machine.time_left() for attempt in self._attempts), default=inf)


def check_hold(hold: object) -> None:
    if hold not in HOLDS:
        raise ValueError(f"hold must be one of {', '.join(map(repr, HOLDS))}, not {hold!r}")


async def _within(seconds: float | None, read: Awaitable[T]) -> T:
    if sys.version_info < (3, 11):
        return await asyncio.wait_for(read, seconds)
    # Unlike `wait_for`, this keeps a generator to one task's context.
    async with asyncio.timeout(seconds):
        return await read


def _json(chunk: Chunk) -> str:
    # Half of a surrogate pair is no JSON to the engine.
    return json.dumps(chunk, ensure_ascii=False).encode(errors="replace").decode()
