"""The httpx transport that hands a request to the engine, for sync and async clients."""

from __future__ import annotations

from collections.abc import AsyncIterator, Iterator
from contextvars import ContextVar
from functools import cache
from types import ModuleType
from typing import Any

from undaunted import _native
from undaunted._wrap.asynchronous import AsyncCall
from undaunted._wrap.blocking import BlockingCall
from undaunted._wrap.call import Send, origin
from undaunted._wrap.route import Route

MARK = "undaunted_origin"
"""An extension that is `None` on a request of the SDK's, and then holds the origin to which that was first sent."""

# `with_options(max_retries=...)` turns the SDK's retries back on. No header stops them after an exception.
_final_error: ContextVar[Exception | None] = ContextVar("undaunted_final_error", default=None)

# A loop that goes on for longer means to wait for as long as it takes, as that of Anthropic's environment worker does.
_MOST_REFUSED_READS = 5


class Transport:
    def __init__(self, route: Route, httpx: ModuleType, send: Send) -> None:
        self.route, self._httpx, self._send = route, httpx, send
        self._home = origin(httpx.URL(route.base_url or ""))

    def handle_request(self, request: Any) -> Any:
        if not self._takes(request):
            return self._send(request, None)
        _refuse_repeat(request)
        request.read()
        call = BlockingCall(self.route, self._httpx, request, self._send)
        try:
            return call.response(_body_class(self._httpx, is_async=False)(call))
        except Exception as error:
            _final_error.set(error)
            raise

    async def handle_async_request(self, request: Any) -> Any:
        if not self._takes(request):
            return await self._send(request, None)
        _refuse_repeat(request)
        await request.aread()
        call = AsyncCall(self.route, self._httpx, request, self._send)
        try:
            return await call.response(_body_class(self._httpx, is_async=True)(call))
        except Exception as error:
            _final_error.set(error)
            raise

    def _takes(self, request: Any) -> bool:
        """Not a body too large to keep, nor what a redirect or a token's refresh sends to another origin."""
        own = origin(request.url)
        if request.extensions.get(MARK, own) is None:
            request.extensions[MARK] = own
        length = request.headers.get("content-length", "" if "transfer-encoding" in request.headers else "0")
        fits = length.isdigit() and int(length) <= _native.Engine.MAX_BODY
        return fits and own == request.extensions.get(MARK, self._home) and own[0] in ("http", "https")


def _refuse_repeat(request: Any) -> None:
    if error := _final_error.get():
        count = request.headers.get("x-stainless-retry-count", "")
        repeats = int(count) if count.isdigit() else 0
        if repeats and (repeats <= _MOST_REFUSED_READS or request.method != "GET"):
            raise error
        _final_error.set(None)


class _Body:
    """A response that is dropped unread cancels its call."""

    def __init__(self, call: Any) -> None:
        self._call = call

    def __del__(self) -> None:
        self._call.cancel()


class _BlockingBody(_Body):
    _call: BlockingCall

    def __iter__(self) -> Iterator[bytes]:
        try:
            yield from self._call.chunks()
        except BaseException:
            self.close()
            raise

    def close(self) -> None:
        self._call.close()


class _AsyncBody(_Body):
    _call: AsyncCall

    async def __aiter__(self) -> AsyncIterator[bytes]:
        try:
            async for chunk in self._call.chunks():
                yield chunk
        except BaseException:
            self._call.cancel()
            raise

    async def aclose(self) -> None:
        await self._call.close()


@cache
def _body_class(httpx: ModuleType, *, is_async: bool) -> type:
    bases = (_AsyncBody, httpx.AsyncByteStream) if is_async else (_BlockingBody, httpx.SyncByteStream)
    return type("Body", bases, {})
