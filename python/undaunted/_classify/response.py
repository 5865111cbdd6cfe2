"""Exceptions that carry a target's answer. The engine reads that; this only finds it."""

from __future__ import annotations

import json
from collections.abc import Mapping
from contextlib import suppress
from itertools import islice
from typing import Any, NamedTuple

from undaunted import _native
from undaunted._classify.lineage import attribute, look_up
from undaunted._errors import describe
from undaunted._failure import Failure, from_json

# Whether an error with no error status came from inside a stream.
_FROM_STREAM = {
    "anthropic.APIStatusError": True,
    "botocore.ClientError": True,
    "openai.APIConnectionError": False,
    "openai.APIError": True,
    "openai.APIResponseValidationError": False,
}
_AWS = {"botocore.ClientError": True}
_URLLIB = {"urllib.HTTPError": True}
_MOST_HEADERS = 200


class Response(NamedTuple):
    """`status` is `None` for an error that came inside a stream."""

    status: int | None
    headers: list[tuple[str, str]]
    body: bytes


def read(error: BaseException, *, model: bool) -> Failure | None:
    response = response_in(error)
    if response is None:
        return None
    if response.status is None:
        return from_json(_native.classify_error(response.body))
    failure = _native.classify_response(response.status, response.headers, response.body, model)
    return None if failure is None else from_json(failure)


def response_in(error: BaseException) -> Response | None:
    """The target's own error, if this exception carries one."""
    response = attribute(error, "response")
    if look_up(error, _AWS) and isinstance(response, Mapping):
        metadata, details = response.get("ResponseMetadata", {}), response.get("Error", {})
        status, headers = metadata.get("HTTPStatusCode"), metadata.get("HTTPHeaders")
        body = _json({"error": {"code": details.get("Code"), "message": details.get("Message")}})
    else:
        status = _status(error) or _status(response)
        if status is None and not look_up(error, _FROM_STREAM):
            return None
        headers = attribute(error, "headers") or attribute(response, "headers")
        body = _body(error, response, status)

    if isinstance(status, int) and 400 <= status < 600:
        return Response(status, header_pairs(headers), body)
    return Response(None, [], body) if look_up(error, _FROM_STREAM) and body else None


def header_pairs(headers: Any) -> list[tuple[str, str]]:
    """The headers that can be of use, from whatever a client keeps them in."""
    pairs: list[Any] = []
    with suppress(Exception):
        pairs = [(name, str(value)) for name, value in islice(headers.items(), _MOST_HEADERS)]
    return [(name, value) for name, value in pairs if isinstance(name, str) and name.isascii() and value.isascii()]


def _status(owner: object) -> int | None:
    for name in ("status_code", "status", "http_status", "code"):
        if isinstance(status := attribute(owner, name), int):
            return int(status)
    return None


def _body(error: BaseException, response: object, status: int | None) -> bytes:
    # `content` would read a streamed response, which may block, and take its body from the caller.
    content = attribute(response, "_content")
    if isinstance(content, bytes) and content and status is not None and status >= 400:
        return content
    if look_up(error, _URLLIB):
        with suppress(Exception):
            file = attribute(error, "fp")
            return bytes(file.peek() if hasattr(file, "peek") else file.getvalue())
    body = attribute(error, "body", "details")
    if isinstance(body, dict | list):
        return _json(body)
    if isinstance(body, bytes):
        return body
    # An HTTP client's own message has the URL in it, whose words are no evidence.
    text = body if isinstance(body, str) else attribute(error, "message") if response is None else ""
    return (text if isinstance(text, str) else describe(error).partition(": ")[2]).encode(errors="replace")


def _json(value: object) -> bytes:
    return json.dumps(value, default=str, skipkeys=True).encode()
