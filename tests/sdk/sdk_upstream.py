"""A provider on loopback that speaks every API, and misbehaves as its script says."""

import gzip
import json
import sys
import threading
from dataclasses import dataclass
from email.message import Message
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import sdk_wire


@dataclass
class Request:
    path: str
    headers: Message
    body: dict

    def holds(self, text):
        return text in f"{self.path}{self.headers}{self.body}"


class Exchange(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["content-length"])))
        self.wire = sdk_wire.for_path(self.path)
        self.streams = body.get("stream") or ":streamGenerateContent" in self.path
        self.tool = "tools" in body
        upstream = self.server
        upstream.requests.append(Request(self.path, self.headers, body))
        (upstream.script.pop(0) if upstream.script else upstream.otherwise)(self)

    def head(self, status, headers):
        self.send_response(status)
        for name, value in headers.items():
            self.send_header(name, value)
        self.end_headers()

    def reply(self, status, body, headers):
        self.head(status, {"content-type": "application/json", "content-length": len(body), **headers})
        self.wfile.write(body)

    def open_stream(self):
        self.head(200, {"content-type": "text/event-stream", "transfer-encoding": "chunked"})
        return self.wire.stream(self.tool)

    def chunks(self, *texts):
        """An empty text ends the body."""
        for text in texts:
            self.wfile.write(b"%x\r\n%s\r\n" % (len(text.encode()), text.encode()))

    def log_message(self, *_):
        pass


class Upstream(ThreadingHTTPServer):
    """Each request gets the next behaviour in `script`, and after those, `otherwise`."""

    def __init__(self, tls=None):
        super().__init__(("127.0.0.1", 0), Exchange)
        if tls:
            self.socket = tls.wrap_socket(self.socket, server_side=True)
        self.url = f"{'https' if tls else 'http'}://127.0.0.1:{self.server_port}"
        self.requests, self.script, self.otherwise = [], [], healthy
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def handle_error(self, request, client_address):
        """The proxy hangs up on a stream that it has given up on."""
        if not isinstance(sys.exc_info()[1], ConnectionError):
            super().handle_error(request, client_address)

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()


def healthy(exchange):
    if exchange.streams:
        exchange.chunks(*exchange.open_stream(), "")
    else:
        exchange.reply(200, json.dumps(exchange.wire.whole(exchange.tool)).encode(), {})


def compressed(status):
    """Gzips a healthy answer, or an error, for a caller that accepts gzip."""

    def behave(exchange):
        if "gzip" not in exchange.headers.get("accept-encoding", ""):
            return (healthy if status == 200 else error(status))(exchange)
        headers = {"content-encoding": "gzip"}
        if status != 200:
            text = error_body(status, "server_error")
        elif exchange.streams:
            text, headers["content-type"] = "".join(exchange.wire.stream(exchange.tool)), "text/event-stream"
        else:
            text = json.dumps(exchange.wire.whole(exchange.tool))
        exchange.reply(status, gzip.compress(text.encode()), headers)

    return behave


def error_body(status, kind):
    return json.dumps({"error": {"code": status, "type": kind, "message": "the provider's own words"}})


def error(status, kind="server_error", headers=None):
    return lambda exchange: exchange.reply(status, error_body(status, kind).encode(), headers or {})


def rate_limited(wait_ms):
    return error(429, "rate_limit_error", {"retry-after-ms": wait_ms})


def dropped(exchange):
    exchange.close_connection = True


def error_after_opening(exchange):
    opening, _, _ = exchange.open_stream()
    exchange.chunks(opening, exchange.wire.error_event, "")


def ends_after_first_piece(exchange):
    """A clean end of the HTTP body, which no client library can tell from a whole one."""
    opening, first, _ = exchange.open_stream()
    exchange.chunks(opening, first, "")


def breaks_after_first_piece(exchange):
    opening, first, _ = exchange.open_stream()
    exchange.chunks(opening, first)
    exchange.close_connection = True


def once(released, behaviour):
    """Says nothing until the event `released` is set."""

    def behave(exchange):
        assert released.wait(60)
        behaviour(exchange)

    return behave


def pauses_after_first_piece(released):
    def behave(exchange):
        opening, first, rest = exchange.open_stream()
        exchange.chunks(opening, first)
        assert released.wait(60)
        exchange.chunks(rest, "")

    return behave
