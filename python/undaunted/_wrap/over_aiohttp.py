"""Sends an httpx request through an aiohttp session, which Google's async client prefers when it is installed."""

from __future__ import annotations

import sys
from collections.abc import AsyncIterator, Mapping
from functools import cache
from types import ModuleType
from typing import Any

# aiohttp writes its own, and decodes the answer.
_LEFT_TO_AIOHTTP = ("accept-encoding", "connection", "content-length", "host")


async def send(httpx: ModuleType, request: Any, session: Any, arguments: Mapping[str, Any], *, is_home: bool) -> Any:
    """`arguments` are the user's for each request, such as `ssl` and `proxy`."""
    headers = [field for field in request.headers.multi_items() if field[0] not in _LEFT_TO_AIOHTTP]
    timeout = sys.modules["aiohttp"].ClientTimeout(sock_read=request.extensions.get("timeout", {}).get("read"))
    if not is_home:
        arguments = {name: value for name, value in arguments.items() if name not in ("auth", "cookies", "params")}
    # The client above follows redirects, and knows which headers to leave behind.
    ours = {"headers": headers, "data": request.content or None, "timeout": timeout, "allow_redirects": False}
    response = await session.request(request.method, str(request.url), **{**arguments, **ours})
    stale = (b"content-encoding", b"content-length") if "content-encoding" in response.headers else ()
    fields = [field for field in response.raw_headers if field[0].lower() not in stale]
    return httpx.Response(response.status, headers=fields, stream=_body_class(httpx)(response))


class _Body:
    def __init__(self, response: Any) -> None:
        self._response = response

    async def __aiter__(self) -> AsyncIterator[bytes]:
        async for chunk in self._response.content.iter_any():
            yield chunk

    async def aclose(self) -> None:
        self._response.release()


@cache
def _body_class(httpx: ModuleType) -> type:
    return type("Body", (_Body, httpx.AsyncByteStream), {})
