"""Every private name of httpx and the SDKs that `wrap` relies on.

No SDK gives out its HTTP client, httpx has no public way to reach a client's transport, and Google's client cannot be
copied. A version that lacks one of these names is refused when it is wrapped, and not in the middle of a call.
"""

from __future__ import annotations

import sys
from collections.abc import Callable
from dataclasses import replace
from functools import cache
from types import ModuleType
from typing import Any

from undaunted._wrap import over_aiohttp
from undaunted._wrap.call import origin
from undaunted._wrap.route import Route
from undaunted._wrap.transport import MARK, Transport

_GOOGLE_API = (
    "_http_options _httpx_client _async_httpx_client _request_once _async_request_once _request _async_request "
    "_use_aiohttp _get_aiohttp_session"
)
# Google's SDK makes this many attempts if it is given retry options with no count.
_GOOGLE_ATTEMPTS = 5


def stainless_copy(client: Any, route: Route) -> Any:
    """For OpenAI's and Anthropic's clients, which one generator makes."""
    _require(client, "_client")
    http, retries = client._client, client.max_retries
    if isinstance(http, _ProtectedHttp):
        retries = retries or http.undaunted_transport.route.retries
    route = replace(route, base_url=str(client.base_url), retries=int(min(retries, 2**31)))
    return client.with_options(http_client=_protected(http, route), max_retries=0)


def google_copy(client: Any, route: Route) -> Any:
    """For `genai.Client`, or its `aio`."""
    _require(client, "_api_client")
    own = client._api_client
    own = own.undaunted_original._api_client if isinstance(own, _ProtectedApi) else own
    _require(own, _GOOGLE_API)
    if any(getattr(own, name, bool)() for name in ("_use_google_auth_sync", "_use_google_auth_async")):
        raise TypeError(
            "this Google client sends through google-auth's own mutual TLS, which `wrap` cannot protect; "
            "give it an `httpx_client` and an `httpx_async_client` that hold the certificate"
        )
    options = own._http_options
    retry = options.retry_options
    attempts = 1 if retry is None else _GOOGLE_ATTEMPTS if retry.attempts is None else max(retry.attempts, 1)
    route = replace(route, base_url=options.base_url, retries=attempts - 1)

    api = _stand_in(own, _ProtectedApi, dict(vars(own)))
    api.undaunted_original = getattr(client._api_client, "undaunted_original", client)
    if retry is not None:
        api._http_options = options.model_copy(update={"retry_options": retry.model_copy(update={"attempts": 1})})
    api._httpx_client = _protected(own._httpx_client, route)
    api._async_httpx_client = _protected(own._async_httpx_client, route, _aiohttp_sender(own, route))
    if own._use_aiohttp() and hasattr(own, "_aiohttp_use_mtls_endpoint"):
        api._async_httpx_use_mtls_endpoint = own._aiohttp_use_mtls_endpoint

    genai = sys.modules["google.genai.client"]
    if not isinstance(client, genai.Client):
        return genai.AsyncClient(api)
    _require(client, "_get_api_client")
    copy = _stand_in(client, _ProtectedGoogle, dict(vars(client), _api_client=api))
    genai.Client.__init__(copy)
    return copy


def _aiohttp_sender(api: Any, route: Route) -> Callable[[Any], Any] | None:
    if not api._use_aiohttp():
        return None
    _require(api, "_async_client_session_request_args")
    httpx = _httpx_of(api._async_httpx_client)
    home = origin(httpx.URL(route.base_url))

    async def send(request: Any) -> Any:
        session, arguments = await api._get_aiohttp_session(), api._async_client_session_request_args
        return await over_aiohttp.send(httpx, request, session, arguments, is_home=origin(request.url) == home)

    return send


def _protected(http: Any, route: Route, send: Callable[[Any], Any] | None = None) -> Any:
    """`http` itself, with its hooks, auth, redirects and cookies, but with the engine above its transports."""
    http = http.undaunted_original if isinstance(http, _ProtectedHttp) else http
    httpx = _httpx_of(http)
    _require(http, "_transport_for_url")

    def send_itself(request: Any) -> Any:
        if http.is_closed:
            raise RuntimeError("Cannot send a request, as the client has been closed.")
        # Google's own async client keeps another client for each event loop.
        sender = http._client_for_running_loop() if getattr(http, "_per_loop", False) else http
        transport = sender._transport_for_url(request.url)
        is_async = isinstance(http, httpx.AsyncClient)
        return transport.handle_async_request(request) if is_async else transport.handle_request(request)

    is_googles_async = isinstance(http, httpx.AsyncClient) and type(http).send.__module__.startswith("google.")
    protected = _stand_in(http, _ProtectedGoogleHttp if is_googles_async else _ProtectedHttp, vars(http))
    protected.undaunted_transport = Transport(route, httpx, send or send_itself)
    return protected


class _StandIn:
    """An instance of a subclass of the original's class. It keeps the original, which closes what the two share."""

    __slots__ = ()
    undaunted_original: Any

    def __del__(self) -> None:
        pass


class _ProtectedHttp(_StandIn):
    __slots__ = ()
    undaunted_transport: Transport

    def build_request(self, *arguments: Any, **named: Any) -> Any:
        request = self.undaunted_original.build_request(*arguments, **named)
        request.extensions[MARK] = None
        return request

    def _transport_for_url(self, _url: object) -> Transport:
        return self.undaunted_transport


class _ProtectedGoogleHttp(_ProtectedHttp):
    """Google's `send` would hand the request to another client, which has no engine under it."""

    __slots__ = ()

    async def send(self, request: Any, **named: Any) -> Any:
        return await _httpx_of(self).AsyncClient.send(self, request, **named)


class _ProtectedApi(_StandIn):
    """Goes round the SDK's retries, even those that one request's own options ask for."""

    __slots__ = ()
    _request_once: Callable[..., Any]
    _async_request_once: Callable[..., Any]

    def _use_aiohttp(self) -> bool:
        return False

    def _request(self, http_request: Any, http_options: Any = None, stream: bool = False) -> Any:
        return self._request_once(http_request, stream)

    async def _async_request(self, http_request: Any, http_options: Any = None, stream: bool = False) -> Any:
        return await self._async_request_once(http_request, stream)


class _ProtectedGoogle(_StandIn):
    __slots__ = ()
    _api_client: Any

    def _get_api_client(self, **_: Any) -> Any:
        return self._api_client


def _stand_in(original: Any, overrides: Any, attributes: dict[str, Any]) -> Any:
    kind: Any = type(original)
    stand_in: Any = object.__new__(kind if issubclass(kind, overrides) else _subclass(kind, overrides))
    stand_in.__dict__, stand_in.undaunted_original = attributes, original
    return stand_in


@cache
def _subclass(kind: Any, overrides: Any) -> type:
    # In slots, since the other attributes may be the original's very own.
    return type(kind.__name__, (overrides, kind), {"__slots__": ("undaunted_original", "undaunted_transport")})


def _httpx_of(http: object) -> ModuleType:
    for name in ("httpx", "httpx2"):
        if (module := sys.modules.get(name)) and isinstance(http, module.Client | module.AsyncClient):
            return module
    raise TypeError(f"`wrap` needs a client that sends through httpx, and this one has a {type(http).__name__}")


def _require(owner: object, names: str) -> None:
    for name in names.split():
        if not hasattr(owner, name):
            kind = type(owner)
            raise TypeError(
                f"`wrap` needs {kind.__module__}.{kind.__name__}.{name}, which the installed version does not have; "
                "upgrade undaunted, or point the client at `undaunted serve` instead"
            )
