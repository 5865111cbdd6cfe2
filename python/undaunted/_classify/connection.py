"""Exceptions that mean that no answer came."""

from __future__ import annotations

import errno
from enum import Enum, auto

from undaunted._classify.lineage import MOST_CAUSES, look_up, wrapped
from undaunted._failure import Failure


class Sign(Enum):
    """What one exception in a chain shows."""

    NETWORK = auto()
    """Something went wrong on the way, and its cause may say what."""
    CONNECTING = auto()
    CONNECT_TIMEOUT = auto()
    UNRESOLVED = auto()
    REFUSED = auto()
    BAD_CERTIFICATE = auto()
    TIMEOUT = auto()
    """It timed out, and its cause may say when."""
    NO_ANSWER = auto()
    BROKEN = auto()
    MISUSE = auto()
    EXHAUSTED = auto()
    """This process has run out of file descriptors."""


_CLASSES = {
    Sign.NETWORK: """anthropic.APIConnectionError openai.APIConnectionError aiohttp.ClientConnectionError
        botocore.ConnectionError requests.ConnectionError urllib3.MaxRetryError urllib3.SSLError ssl.SSLError
        httpx.ProxyError httpcore.ProxyError urllib3.ProxyError""",
    Sign.CONNECTING: """aiohttp.ClientConnectorError botocore.EndpointConnectionError httpcore.ConnectError
        httpx.ConnectError urllib3.NewConnectionError""",
    Sign.CONNECT_TIMEOUT: """aiohttp.ConnectionTimeoutError botocore.ConnectTimeoutError httpcore.ConnectTimeout
        httpcore.PoolTimeout httpx.ConnectTimeout httpx.PoolTimeout requests.ConnectTimeout
        urllib3.ConnectTimeoutError""",
    Sign.UNRESOLVED: "aiohttp.ClientConnectorDNSError socket.gaierror urllib3.NameResolutionError",
    Sign.REFUSED: "builtins.ConnectionRefusedError",
    Sign.BAD_CERTIFICATE: """aiohttp.ClientConnectorCertificateError aiohttp.ServerFingerprintMismatch
        ssl.SSLCertVerificationError""",
    Sign.TIMEOUT: "anthropic.APITimeoutError openai.APITimeoutError",
    Sign.NO_ANSWER: """aiohttp.ServerTimeoutError asyncio.TimeoutError botocore.ReadTimeoutError
        builtins.TimeoutError concurrent.TimeoutError httpcore.TimeoutException httpx.TimeoutException
        requests.Timeout subprocess.TimeoutExpired urllib3.TimeoutError""",
    Sign.BROKEN: """aiohttp.ClientPayloadError aiohttp.ServerDisconnectedError asyncio.IncompleteReadError
        botocore.ConnectionClosedError botocore.IncompleteReadError botocore.ResponseStreamingError
        builtins.ConnectionError http.BadStatusLine http.IncompleteRead httpcore.NetworkError
        httpcore.RemoteProtocolError httpx.NetworkError httpx.RemoteProtocolError requests.ChunkedEncodingError
        ssl.SSLEOFError urllib3.ProtocolError websockets.ConnectionClosedError websockets.InvalidMessage""",
    Sign.MISUSE: """httpcore.LocalProtocolError httpcore.UnsupportedProtocol httpx.InvalidURL
        httpx.LocalProtocolError httpx.UnsupportedProtocol""",
}
_SIGNS = {name: sign for sign, names in _CLASSES.items() for name in names.split()}

# A route can vanish under an open connection too, so these prove nothing about delivery.
_LOST_ROUTE = {errno.EHOSTUNREACH, errno.ENETUNREACH, errno.ENETDOWN, errno.ENETRESET, errno.ENOTCONN}
_EXHAUSTED = {errno.EMFILE, errno.ENFILE}


def read(error: BaseException) -> Failure | None:
    signs = _signs(error)
    if not signs:
        return None
    if Sign.EXHAUSTED in signs:
        return _out_of_resources(is_connecting=not signs.isdisjoint({Sign.CONNECTING, Sign.NETWORK}))
    connecting = Sign.CONNECTING in signs
    if Sign.MISUSE in signs:
        return Failure("other", reason="the URL or a header is not valid")
    if Sign.BAD_CERTIFICATE in signs:
        return Failure("network", action="stop", delivery="not_sent", reason="the TLS certificate was rejected")
    if Sign.UNRESOLVED in signs:
        return _unreachable("the host name did not resolve")
    if Sign.REFUSED in signs:
        return _unreachable("the connection was refused")
    if Sign.CONNECT_TIMEOUT in signs or (connecting and Sign.NO_ANSWER in signs):
        return Failure("timeout", delivery="not_sent", reason="connecting timed out")
    if connecting and Sign.BROKEN in signs:
        return Failure("network", delivery="not_sent", reason="the connection broke while it was being made")
    if connecting:
        return _unreachable("no connection could be made")
    if Sign.TIMEOUT in signs or Sign.NO_ANSWER in signs:
        return Failure("timeout", reason="no answer came in time")
    return Failure("network", reason="the connection broke")


def _out_of_resources(*, is_connecting: bool) -> Failure:
    reason = "this process ran out of file descriptors"
    return Failure("network", delivery="not_sent" if is_connecting else "unknown", circumstance="local", reason=reason)


def _unreachable(reason: str) -> Failure:
    return Failure("network", delivery="not_sent", circumstance="unreachable", reason=reason)


def _signs(error: BaseException) -> set[Sign]:
    """What the error shows, with what its causes add."""
    signs: set[Sign] = set()
    link: BaseException | None = error
    for _ in range(MOST_CAUSES):
        sign = None if link is None else _sign(link)
        if link is not None and _is_exhaustion(link):
            return signs | {Sign.EXHAUSTED, sign or Sign.EXHAUSTED}
        if link is None or (sign is None and not signs):
            break
        if sign:
            signs.add(sign)
        # These show that the request was sent, so causes that say otherwise are not read.
        if sign in (Sign.NO_ANSWER, Sign.BROKEN):
            break
        # The context may be an earlier request's error, so it is read only once delivery is settled.
        link = wrapped(link) or (link.__context__ if Sign.CONNECTING in signs else None)
    return signs


def _sign(error: BaseException) -> Sign | None:
    lost_route = isinstance(error, OSError) and error.errno in _LOST_ROUTE
    return look_up(error, _SIGNS) or (Sign.BROKEN if lost_route else None)


def _is_exhaustion(error: BaseException) -> bool:
    # A client that tries several addresses has an error for each.
    members = getattr(error, "exceptions", None)
    errors = members if isinstance(members, tuple) else (error,)
    return all(isinstance(each, OSError) and each.errno in _EXHAUSTED for each in errors)
