"""A provider that keeps its connections open, and remembers all that it was sent and who hung up on it."""

import gzip
import json
import queue
import threading
from contextlib import suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import faulty_provider as formats
from faulty_provider import HANG, HANG_UP, Error


@dataclass
class Verbatim:
    status: int = 200
    body: bytes = b"{}"
    headers: dict = field(default_factory=dict)


@dataclass
class Seen:
    method: str
    path: str
    headers: dict
    body: bytes
    port: int = field(compare=False)

    @property
    def json(self):
        return json.loads(self.body)


class RecordingProvider(ThreadingHTTPServer):
    """Gives its replies in order, and the last for ever. A silence lasts until the client hangs up."""

    request_queue_size = 128

    def __init__(self, *replies):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url, self.replies, self.seen = f"http://127.0.0.1:{self.server_port}", replies, []
        self.silences, self.hang_ups, self.lock = queue.Queue(), queue.Queue(), threading.Lock()
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def close(self):
        self.shutdown()
        self.server_close()


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def handle(self):
        with suppress(ConnectionError):
            super().handle()

    def answer(self):
        server, body = self.server, self.rfile.read(int(self.headers.get("content-length", 0)))
        headers = {name.lower(): ", ".join(self.headers.get_all(name)) for name in self.headers}
        seen = Seen(self.command, self.path, headers, body, self.client_address[1])
        with server.lock:
            reply = server.replies[min(len(server.seen), len(server.replies) - 1)]
            server.seen.append(seen)
        reply = reply(seen) if callable(reply) else reply
        if reply is HANG:
            self.stay_silent()
        elif reply is HANG_UP:
            self.close_connection = True
        elif isinstance(reply, Verbatim):
            self.send(reply.status, reply.body, reply.headers)
        elif isinstance(reply, Error):
            error = {"type": reply.code, "code": reply.code, "message": reply.message}
            self.send(reply.status, json.dumps({"error": error}).encode(), reply.headers)
        else:
            self.generate(reply, seen)

    do_GET = do_POST = do_DELETE = answer

    def generate(self, answer, seen):
        by_path = {"Content": formats.gemini, "/messages": formats.anthropic, "/responses": formats.responses}
        write = next((write for part, write in by_path.items() if part in self.path), formats.openai)
        if not seen.json.get("stream") and "streamGenerateContent" not in self.path:
            body = gzip.compress(json.dumps(write(answer, stream=False)).encode())
            return self.send(200, body, {"content-encoding": "gzip", **answer.headers})
        self.send_head(200, {"content-type": "text/event-stream", "transfer-encoding": "chunked", **answer.headers})
        for event in write(answer, stream=True):
            text = formats._event(event).encode()
            self.wfile.write(b"%x\r\n%s\r\n" % (len(text), text))
        if answer.stall:
            self.stay_silent()
        elif answer.breaks:
            self.close_connection = True
        else:
            self.wfile.write(b"0\r\n\r\n")

    def stay_silent(self):
        self.server.silences.put(self.path)
        with suppress(ConnectionError):
            self.rfile.read()
        self.close_connection = True
        self.server.hang_ups.put(self.path)

    def send(self, status, body, headers):
        self.send_head(status, {"content-type": "application/json", "content-length": len(body), **headers})
        self.wfile.write(body)

    def send_head(self, status, headers):
        self.send_response(status)
        for name, value in headers.items():
            self.send_header(name, value)
        self.end_headers()

    def log_message(self, *_):
        pass
