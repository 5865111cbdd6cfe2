"""Sends an httpx request through an aiohttp session, which Google's async client prefers when it is installed."""

from __future__ import annotations

import sys
from collections.abc import AsyncIterator, Mapping
from functools import cache
from types import ModuleType
from typing import Any

# aiohttp writes its own, and decodes the answer.
_LEFT_TO_AIOHTTP = ("accept-encoding", "connection", "content-length", "host")
# These of the user's arguments say how to reach a host. Any other may be a credential, or add one.
_MAY_TRAVEL = ("ssl", "proxy", "proxy_auth", "proxy_headers", "read_bufsize", "max_line_size", "max_field_size")


async def send(httpx: ModuleType, request: Any, session: Any, arguments: Mapping[str, Any], *, is_home: bool) -> Any:
    """`arguments` are the user's for each request, such as `ssl` and `proxy`."""
    headers = [field for field in request.headers.multi_items() if field[0] not in _LEFT_TO_AIOHTTP]
    aiohttp = sys.modules["aiohttp"]
    timeout = aiohttp.ClientTimeout(sock_read=request.extensions.get("timeout", {}).get("read"))
    # The client above follows redirects, and knows which headers to leave behind.
    ours = {"headers": headers, "data": request.content or None, "timeout": timeout, "allow_redirects": False}
    ours["raise_for_status"] = False
    if is_home:
        response = await session.request(request.method, str(request.url), **{**arguments, **ours})
    else:
        # The session's own headers, auth, cookies and middleware are for its own target. Its connections are for any.
        arguments = {name: value for name, value in arguments.items() if name in _MAY_TRAVEL}
        shared = {"connector": session.connector, "connector_owner": False, "trust_env": session.trust_env}
        async with aiohttp.ClientSession(**shared) as bare:
            response = await bare.request(request.method, str(request.url), **{**arguments, **ours})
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
