"""A stand-in for the bank. It pays as often as it is asked, so any repeat shows."""

import json
from collections.abc import Callable
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any


class Bank(ThreadingHTTPServer):
    def __init__(self, port: int) -> None:
        super().__init__(("127.0.0.1", port), _Handler)
        self.payments: list[dict[str, Any]] = []
        self.failing_lookups = 0
        """How many of the next look-ups get a 503."""
        self.after_paying: Callable[[], bool] = lambda: True
        """Says whether to reply."""


class _Handler(BaseHTTPRequestHandler):
    server: Bank

    def do_GET(self) -> None:
        if self.server.failing_lookups:
            self.server.failing_lookups -= 1
            return self.send_error(503)
        order = int(self.path.rpartition("/")[2])
        self._reply({"cents": 1999, "refunds": [each for each in self.server.payments if each.get("order") == order]})

    def do_POST(self) -> None:
        fields = json.loads(self.rfile.read(int(self.headers["content-length"])))
        payment = {**fields, "receipt": len(self.server.payments) + 1}
        self.server.payments.append(payment)
        if self.server.after_paying():
            self._reply(payment)

    def _reply(self, body: object) -> None:
        self.send_response(200)
        self.end_headers()
        self.wfile.write(json.dumps(body).encode())


if __name__ == "__main__":
    Bank(8001).serve_forever()
