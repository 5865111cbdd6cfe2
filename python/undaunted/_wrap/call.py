"""One request on its way through the engine: what its sync and async forms share."""

from __future__ import annotations

import json
from collections.abc import Callable
from contextvars import copy_context
from functools import partial
from types import ModuleType
from typing import Any

from undaunted import _native, _testing
from undaunted._classify import classify_for
from undaunted._failure import to_fields
from undaunted._log import logger
from undaunted._operation import latest_call
from undaunted._report import Report, report_from
from undaunted._wrap.relay import relay
from undaunted._wrap.route import Route

# The engine times an attempt's silence. The transport's own timer comes this much later, and only frees its thread.
_TIMER_MARGIN = 2.0
_OF_ONE_CONNECTION = (b"host", b"connection")
_DESCRIBING = ("http_version", "reason_phrase")

Send = Callable[[Any, Callable[[bool], None] | None], Any]
"""The client's own way to send a request. It says when that begins to wait for a connection, and when it has one."""


class Call:
    """Carries out the engine's orders. `httpx` is the module that `request` is from, of which there are two."""

    _engine_call: _native.EngineCall | None = None

    def __init__(self, route: Route, httpx: ModuleType, request: Any, send: Send) -> None:
        self._route, self._httpx, self._request, self._send = route, httpx, request, send
        # First, or each call's context would keep the call before it alive.
        latest_call.set(self)
        self._context, self._relay = copy_context(), relay()
        self._errors: dict[int, Exception] = {}
        self._descriptions: dict[int, dict[str, Any]] = {}
        self._interruption: BaseException | None = None
        self._is_done = self._is_reported = False

    def begin(self) -> None:
        request, route = self._request, self._route
        message = request.method, str(request.url.copy_with(fragment=None)), _as_text(request.headers), request.content
        client = route.base_url, request.extensions.get("timeout", {}).get("read"), route.retries
        wake, self._stop_listening = self._relay.listen(self._on_wake)
        try:
            self._engine_call = route.engine.start(message, client, _testing.skips_waits, wake)
        except BaseException:
            self._stop_listening()
            raise
        # The first order may have come before there was a call to ask for it.
        wake()

    def cancel(self) -> None:
        if self._engine_call:
            self._engine_call.cancel()

    def report(self) -> Report | None:
        texts = self._engine_call and self._engine_call.report()
        if not texts:
            return None
        targets = {attempt["number"]: attempt["target_index"] for attempt in json.loads(texts[0])["attempts"]}
        last = {targets[number]: error for number, error in sorted(self._errors.items()) if number in targets}
        return report_from(*texts, errors=tuple(last.values()))

    def _on_wake(self) -> None:
        raise NotImplementedError

    def _start(self, number: int, request: Any) -> None:
        raise NotImplementedError

    def _abort(self, number: int) -> None:
        raise NotImplementedError

    def _resume(self, number: int) -> None:
        raise NotImplementedError

    def _obey(self) -> None:
        while self._engine_call and not self._is_done and (order := self._engine_call.next_order()):
            match order:
                case ("send", number, *message):
                    try:
                        self._start(number, self._attempt(*message))
                    except Exception as error:
                        self._fail(number, error)
                case ("abort", number):
                    self._abort(number)
                case ("resume", number):
                    self._resume(number)
                case _:
                    self._is_done = True
                    self._stop_listening()

    def _attempt(self, method: str, url: str, headers: list[tuple[str, str]], body: bytes) -> Any:
        original, target = self._request, self._httpx.URL(url)
        fields, extensions = _as_bytes(headers), {}
        if origin(target) == origin(original.url):
            fields[:0] = [field for field in original.headers.raw if field[0].lower() in _OF_ONE_CONNECTION]
            extensions = dict(original.extensions)
        if limits := original.extensions.get("timeout"):
            read = limits.get("read")
            extensions["timeout"] = {**limits, "read": None if read is None else read + _TIMER_MARGIN}
        return self._httpx.Request(method, target, headers=fields, content=body, extensions=extensions)

    def _send_attempt(self, number: int, request: Any) -> Any:
        assert self._engine_call is not None
        return self._send(request, partial(self._engine_call.queued, number))

    def _hear_head(self, number: int, request: Any, response: Any) -> _native.EngineCall:
        assert self._engine_call is not None
        response.request = request
        if origin(request.url) != origin(self._request.url):
            # The client would keep it as its own target's.
            response.headers.pop("set-cookie", None)
        self._descriptions[number] = {name: value for name, value in response.extensions.items() if name in _DESCRIBING}
        self._engine_call.head(number, response.status_code, _as_text(response.headers))
        return self._engine_call

    def _fail(self, number: int, error: BaseException) -> None:
        assert self._engine_call is not None
        if isinstance(error, Exception):
            self._errors[number] = error
            self._engine_call.fail(number, json.dumps(to_fields(classify_for(error, model=True))))
        else:
            # Such as a mock's failed assertion. It is for the caller, and no reason to try again.
            self._interruption = error
            self._engine_call.cancel()

    def _next_reply(self) -> tuple[Any, ...] | None:
        assert self._engine_call is not None
        _native.flush_log()
        return self._engine_call.next_reply()

    def _response(self, reply: tuple[Any, ...], stream: object) -> Any:
        """Raises what the transport would have, if no target responded."""
        if reply[0] == "broken":
            raise self._error(reply[1], self._httpx.ReadError)
        _, status, headers, number, unanswered = reply
        if unanswered == "timeout" or (unanswered and number in self._errors):
            raise self._error(number, self._httpx.ReadTimeout)
        extensions = self._descriptions.get(number, {}) if status < 300 or not unanswered else {}
        return self._httpx.Response(status, headers=_as_bytes(headers), stream=stream, extensions=extensions)

    def _chunk(self, reply: tuple[Any, ...]) -> bytes | None:
        """`None` at the end of the body."""
        if reply[0] == "broken":
            raise self._error(reply[1], self._httpx.ReadError)
        return reply[1] if reply[0] == "chunk" else None

    def _error(self, number: int | None, otherwise: Callable[[str], Exception]) -> BaseException:
        if self._interruption:
            return self._interruption
        report = self.report()
        summary = f"undaunted: {report.summary if report else 'the call was cancelled'}"
        if number not in self._errors:
            return otherwise(summary)
        error = self._errors[number]
        # One object may be raised by many calls, as a mock's is.
        others = [note for note in getattr(error, "__notes__", ()) if not note.startswith("undaunted: ")]
        vars(error)["__notes__"] = [*others, summary]
        return error

    def _publish(self) -> None:
        """Tells the user's hook, once. A hook that raises costs the caller nothing."""
        _native.flush_log()
        if self._route.on_report and not self._is_reported and (report := self.report()):
            self._is_reported = True
            try:
                self._route.on_report(report)
            except Exception:
                logger.exception("`on_report` raised")


def origin(url: Any) -> tuple[str, str, int | None]:
    return url.scheme, url.host, url.port


def _as_text(headers: Any) -> list[tuple[str, str]]:
    return [(name.decode("latin-1"), value.decode("latin-1")) for name, value in headers.raw]


def _as_bytes(headers: list[tuple[str, str]]) -> list[tuple[bytes, bytes]]:
    return [(name.encode("latin-1"), value.encode("latin-1")) for name, value in headers]
