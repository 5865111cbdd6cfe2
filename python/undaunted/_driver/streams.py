"""Attempts whose answer is a series of items. One is retried only while the caller has seen none of it."""

from __future__ import annotations

from collections.abc import Generator
from dataclasses import dataclass
from typing import Any

from undaunted._driver.attempt import Abandoned
from undaunted._driver.hooks import Rejected
from undaunted._driver.runner import Exchange, Item
from undaunted._report import Usage


@dataclass(frozen=True)
class _Returned:
    """The end of the items, with a generator's own result."""

    value: Any = None


class _Stream(Exchange):
    _items: Any = None
    _sent: Any = None
    _thrown: Exception | None = None
    """What the consumer last threw in, which is no failure of the target's if it comes back out."""

    _usage: Usage | None = None

    def send(self, value: Any) -> None:
        """The consumer is back for another item."""
        self._sent, self._thrown = value, None
        self.attempt.signal("resumed")

    def throw(self, error: Exception) -> None:
        self.send(None)
        self._thrown = error

    def take(self, value: Any, error: BaseException | None) -> Item | None:
        call, attempt = self.call, self.attempt
        if error is None and not isinstance(value, _Returned) and not attempt.is_abandoned:
            try:
                return self._hand_over(value)
            except (Exception, Abandoned) as raised:
                error = raised
        if not isinstance(error, Rejected):
            call.count(attempt, self._usage)
        if self._thrown is not None and error is self._thrown:
            raise self._thrown
        if error is None and not attempt.is_abandoned:
            call.completed(attempt, value.value, attempt.remark)
        else:
            call.ended(attempt, None, error)
        return None

    def _hand_over(self, item: Any) -> Item:
        hooks = self.call.hooks
        self._usage = self.call.usage_in(item) or self._usage
        if hooks.inspect and (failure := hooks.inspect(item)):
            if failure.circumstance != "answered":
                raise Rejected(item, failure)
            self.attempt.remark = failure
        if hooks.commits is None or hooks.commits(item):
            self.attempt.content()
            self.attempt.commit()
        self.attempt.signal("paused")
        return Item(item, self)


class BlockingStream(_Stream):
    def work(self) -> Any:
        self._items = self._items or self._delegate()
        try:
            return self._items.send(self._sent) if self._thrown is None else self._items.throw(self._thrown)
        except StopIteration as stop:
            return _Returned(stop.value)

    def close(self) -> None:
        if self._items:
            self._items.close()

    def _delegate(self) -> Generator[Any, Any, Any]:
        return (yield from self.function(self.attempt))


class AsyncStream(_Stream):
    async def work(self) -> Any:
        if self._items is None:
            self._items = aiter(self.function(self.attempt))
        try:
            if self._thrown is None:
                return await (anext(self._items) if self._sent is None else self._items.asend(self._sent))
            if hasattr(self._items, "athrow"):
                return await self._items.athrow(self._thrown)
        except StopAsyncIteration:
            return _Returned()
        raise self._thrown

    async def aclose(self) -> None:
        if hasattr(self._items, "aclose"):
            await self._items.aclose()
