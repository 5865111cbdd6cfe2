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
from undaunted._wrap.call import Send, origin
from undaunted._wrap.queueing import note_wait
from undaunted._wrap.route import Route
from undaunted._wrap.transport import MARK, Transport

_GOOGLE_API = (
    "_http_options _httpx_client _async_httpx_client _request_once _async_request_once _request _async_request "
    "_use_aiohttp _get_aiohttp_session"
)
# Google's SDK makes this many attempts where it retries and is given no count.
_GOOGLE_ATTEMPTS = 5


def stainless_copy(client: Any, route: Route) -> Any:
    """For OpenAI's and Anthropic's clients, which one generator makes."""
    _require(client, "_client")
    http, retries = client._client, client.max_retries
    # Anthropic's client replaces a token that is refused in a retry of its own. Any other is told not to happen.
    kept = 1 if getattr(client, "_token_cache", None) else 0
    if isinstance(http, _ProtectedHttp) and retries <= kept:
        retries = http.undaunted_transport.route.retries
    route = replace(route, base_url=str(client.base_url), retries=int(min(retries, 2**31)))
    protected = _protected(http, route)
    try:
        return client.with_options(http_client=protected, max_retries=min(kept, retries))
    except TypeError as error:
        raise TypeError(
            f"`wrap` copies a client with its `with_options`, which fails for this {type(client).__name__}; "
            "a subclass's `__init__` has to pass on every keyword of the SDK's"
        ) from error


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
    attempts = _GOOGLE_ATTEMPTS if retry is None or retry.attempts is None else max(retry.attempts, 1)
    route = replace(route, base_url=options.base_url, retries=attempts - 1)
    original = getattr(client._api_client, "undaunted_original", client)

    # `models` and its like are made with the client, prefer aiohttp, and do not retry unless they are told to.
    api = _google_api(own, original, route if retry else replace(route, retries=0), _aiohttp_sender(own, route))
    if own._use_aiohttp() and hasattr(own, "_aiohttp_use_mtls_endpoint"):
        api._async_httpx_use_mtls_endpoint = own._aiohttp_use_mtls_endpoint
    # `interactions` and its like are made when first used, send through httpx, and retry unless they are told not to.
    later = _google_api(own, original, route)
    once = sys.modules["google.genai.types"].HttpRetryOptions(attempts=1)
    later._http_options = options.model_copy(update={"retry_options": once})
    later._request, later._async_request = api._request, api._async_request

    genai = sys.modules["google.genai.client"]
    if isinstance(client, genai.Client):
        _require(client, "_get_api_client")
        copy = _stand_in(client, _ProtectedGoogle, dict(vars(client), _api_client=api))
        genai.Client.__init__(copy)
        copy.aio._api_client = later
    else:
        copy = genai.AsyncClient(api)
    copy._api_client = later
    return copy


def _google_api(own: Any, original: Any, route: Route, send_async: Send | None = None) -> Any:
    api = _stand_in(own, _ProtectedApi, dict(vars(own)))
    api.undaunted_original = original
    api._httpx_client = _protected(own._httpx_client, route)
    api._async_httpx_client = _protected(own._async_httpx_client, route, send_async)
    return api


def _aiohttp_sender(api: Any, route: Route) -> Send | None:
    if not api._use_aiohttp():
        return None
    _require(api, "_async_client_session_request_args")
    httpx = _httpx_of(api._async_httpx_client)
    home = origin(httpx.URL(route.base_url))

    async def send(request: Any, _on_queue: object) -> Any:
        session, arguments = await api._get_aiohttp_session(), api._async_client_session_request_args
        if proxy := getattr(session, "_default_proxy", None):
            arguments = {"proxy": proxy, "proxy_auth": getattr(session, "_default_proxy_auth", None), **arguments}
        return await over_aiohttp.send(httpx, request, session, arguments, is_home=origin(request.url) == home)

    return send


def _protected(http: Any, route: Route, send: Send | None = None) -> Any:
    """`http` itself, with its hooks, auth, redirects and cookies, but with the engine above its transports."""
    http = http.undaunted_original if isinstance(http, _ProtectedHttp) else http
    httpx = _httpx_of(http)
    _require(http, "_transport_for_url")

    def send_itself(request: Any, on_queue: Callable[[bool], None] | None) -> Any:
        if http.is_closed:
            raise RuntimeError("Cannot send a request, as the client has been closed.")
        # Google's own async client keeps another client for each event loop.
        sender = http._client_for_running_loop() if getattr(http, "_per_loop", False) else http
        transport = sender._transport_for_url(request.url)
        is_async = isinstance(http, httpx.AsyncClient)
        if on_queue and _is_full(transport):
            note_wait(request, on_queue, is_async=is_async)
        return transport.handle_async_request(request) if is_async else transport.handle_request(request)

    is_googles_async = isinstance(http, httpx.AsyncClient) and type(http).send.__module__.startswith("google.")
    # One that sends by other means does not close with `http`: Google's SDK opens another aiohttp session on demand.
    attributes = dict(vars(http)) if send else vars(http)
    protected = _stand_in(http, _ProtectedGoogleHttp if is_googles_async else _ProtectedHttp, attributes)
    protected.undaunted_transport = Transport(route, httpx, send or send_itself)
    return protected


def _is_full(transport: Any) -> bool:
    """Whether a request will have to wait for a connection. It is not known of any transport but httpx's own."""
    pool = getattr(transport, "_pool", None)
    requests, most = getattr(pool, "_requests", None), getattr(pool, "_max_connections", None)
    return isinstance(requests, list) and isinstance(most, int) and len(requests) >= most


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
