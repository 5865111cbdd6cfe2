"""What sync and async code do alike: start and abandon attempts when the machine says."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from math import ceil, inf
from typing import Any

from undaunted import _testing
from undaunted._driver.attempt import Abandoned, Attempt, Order
from undaunted._driver.state import CallState


class Exchange:
    """An attempt's work, in pieces: one for a value, and one for each item of a stream."""

    def __init__(self, call: CallState, function: Callable[[Attempt], Any], attempt: Attempt) -> None:
        self.call = call
        self.function = function
        self.attempt = attempt

    def work(self) -> Any:
        """Does the next piece, wherever the attempt runs. Under asyncio, the result is awaited."""
        return self.function(self.attempt)

    def take(self, value: Any, error: BaseException | None) -> Item | None:
        """Takes what a piece returned or raised. The attempt goes on only if this gives an item."""
        self.call.ended(self.attempt, value, error)
        return None

    def close(self) -> None:
        """Releases what a sync attempt holds."""

    async def aclose(self) -> None:
        """Releases what an async attempt holds."""


@dataclass(frozen=True)
class Item:
    """An item for a stream's consumer, and where the next will come from."""

    value: Any
    source: Exchange


class Runner(ABC):
    """Runs one call's attempts. `wake` is called, on any thread, when the machine should be polled early."""

    _is_async = False

    def __init__(self, call: CallState, exchange: Callable[[Attempt], Exchange], wake: Callable[[], object]) -> None:
        self._call = call
        self._exchange = exchange
        self._wake = wake
        self._running: dict[int, Exchange] = {}
        self._item: Item | None = None
        self._step: tuple[str, Any] | None = None
        """The machine's last step, if that needs the user's hooks and so the caller's attention."""

    def adopt(self, order: Order, raised: BaseException | None) -> None:
        """Goes on from the machine's first order, and from what that attempt `raised`, if it was made."""
        exchange = self._open(order)
        if raised is None:
            return self._start(exchange)
        if isinstance(raised, Abandoned):
            self._obey(*self._call.machine.poll(self._wake))
        self._take(exchange, None, raised)

    def leave(self) -> None:
        """The caller has gone, or an interrupt is passing through."""
        try:
            for number in list(self._running):
                self._abandon(number, False, self._call.machine.leave_running(number))
        finally:
            self._call.leave()

    @abstractmethod
    def _start(self, exchange: Exchange) -> None:
        """Sets an attempt going."""

    @abstractmethod
    def _stop(self, exchange: Exchange, grace: float | None) -> None:
        """Stops an attempt, at once or, for a write, after `grace` seconds."""

    @property
    def _is_unwinding(self) -> bool:
        """Whether an attempt has to get out of the way before the next step."""
        return False

    def _attend(self) -> float:
        """Does all that the machine asks and that needs no hook. Returns how long there is nothing more to do."""
        while self._step is None and not self._is_unwinding:
            step, details = self._call.machine.poll(self._wake)
            if step == "wait":
                return inf if details is None else float(details)
            self._obey(step, details)
        return 0

    def _obey(self, step: str, details: Any) -> None:
        if step == "attempt":
            self._start(self._open(details))
        elif step == "abandon":
            self._abandon(*details)
        else:
            self._step = step, details

    def _open(self, order: Order) -> Exchange:
        exchange = self._exchange(Attempt(self._call.machine, order))
        self._running[exchange.attempt.number] = exchange
        if trace := self._call.trace:
            work = trace.around(exchange.attempt.number, exchange.work, is_async=self._is_async)
            exchange.work = work  # type: ignore[method-assign]
        return exchange

    def _abandon(self, number: int, timed_out: bool, grace: float | None) -> None:
        if exchange := self._running.pop(number, None):
            self._call.abandoned(exchange.attempt, timed_out=timed_out)
            self._stop(exchange, grace)

    def _take(self, exchange: Exchange, value: Any, error: BaseException | None) -> None:
        item = None
        try:
            item = exchange.take(value, error)
        finally:
            if item is None:
                self._running.pop(exchange.attempt.number, None)
            else:
                self._item = item

    def _plain_sleep(self, seconds: float) -> float | None:
        """How long to sleep, if only time can end the wait. The sleep is then one that a test may have replaced."""
        call = self._call
        if _testing.skips_waits and call.machine.skip_wait(True):
            return 0
        is_plain = not (self._running or call.plan.is_gated or call.write)
        return ceil(seconds * 1000) / 1000 if is_plain and seconds < inf else None

    def _slept(self, seconds: float) -> None:
        if seconds:
            # If `sleep` was replaced, polling again would spin.
            self._call.machine.skip_wait(False)
