"""Closes the connection of a sync request from another thread, so that its target stops working on it.

httpx has no way to cancel. Its `trace` extension does show each connection that is made, and when an exchange begins
and ends. It does not show which of a pool's connections is taken, so each is made to say so when it is written to.
"""

from __future__ import annotations

import socket
import threading
from contextlib import suppress
from typing import Any

_here = threading.local()
_WATCHED = "undaunted_watches"


class Line:
    """The connection of one request, while that has it to itself. It is entered on the thread that sends."""

    def __init__(self, request: Any) -> None:
        self.is_hung_up = False
        self._lock = threading.Lock()
        self._stream: Any = None
        # An HTTP/2 connection is shared, so there the request is only dropped when it next hears something.
        self._is_exclusive = False
        self._users_trace = request.extensions.get("trace")
        request.extensions["trace"] = self._trace

    def __enter__(self) -> None:
        _here.line = self

    def __exit__(self, *_: object) -> None:
        _here.line = None

    def connected(self, response: Any) -> None:
        """Covers a connection that somebody else made."""
        if stream := response.extensions.get("network_stream"):
            _watch(stream)
            self.use(stream)

    def use(self, stream: Any) -> None:
        with self._lock:
            self._stream = stream if self._is_exclusive else None
        if self.is_hung_up:
            self.hang_up()

    def hang_up(self) -> None:
        with self._lock:
            self.is_hung_up = True
            connection = self._stream and self._stream.get_extra_info("socket")
            if isinstance(connection, socket.socket):
                # Beneath any TLS, whose state belongs to the thread that is reading.
                with suppress(OSError):
                    socket.socket.shutdown(connection, socket.SHUT_RDWR)

    def _trace(self, event: str, details: dict[str, Any]) -> None:
        if event.endswith((".connect_tcp.complete", ".connect_unix_socket.complete", ".start_tls.complete")):
            _watch(details.get("return_value"))
        elif event.endswith(".send_request_headers.started"):
            self._is_exclusive = event.startswith("http11.")
            if self.is_hung_up:
                raise ConnectionAbortedError("the attempt was stopped while it waited for a connection")
        elif event.endswith(".response_closed.started"):
            with self._lock:
                self._stream, self._is_exclusive = None, False
        if self._users_trace:
            self._users_trace(event, details)


def _watch(stream: Any) -> None:
    attributes = getattr(stream, "__dict__", None)
    if attributes is None or _WATCHED in attributes or not hasattr(stream, "write"):
        return
    write = stream.write

    def noting(*arguments: Any, **named: Any) -> Any:
        if line := getattr(_here, "line", None):
            line.use(stream)
        return write(*arguments, **named)

    attributes.update({"write": noting, _WATCHED: True})
