"""Stand-ins for a model provider and a bank, for docs/tutorial.md. Both fail on cue.

The provider has a short outage at the third question of every conversation. The bank takes the first payment for each
order and then loses its reply; it drops the repeats of an `Idempotency-Key`.

Run it as `python services.py [PORT]`.
"""

import contextlib
import json
import sys
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any
from urllib.parse import parse_qs, urlsplit

ANSWERS = ["Walk along the harbour.", "See the Viking ships.", "Ski in the forest.", "Take the train home."]
OUTAGE = 4
"""How many requests an outage refuses. The OpenAI SDK gives up after three."""


class Services(ThreadingHTTPServer):
    def __init__(self, port: int) -> None:
        super().__init__(("127.0.0.1", port), _Handler)
        self.refusals_left = OUTAGE
        self.charges: list[dict[str, Any]] = []
        self.charges_by_key: dict[str, dict[str, Any]] = {}


class _Handler(BaseHTTPRequestHandler):
    server: Services

    def do_GET(self) -> None:
        url = urlsplit(self.path)
        if url.path != "/charges":
            return self.send_error(404)
        orders = parse_qs(url.query).get("order")
        self._reply(200, [each for each in self.server.charges if not orders or str(each["order"]) in orders])

    def do_POST(self) -> None:
        serve = {"/v1/chat/completions": self._answer, "/charges": self._charge}.get(self.path)
        if serve is None:
            return self.send_error(404)
        try:
            serve(json.loads(self.rfile.read(int(self.headers.get("content-length", 0)))))
        except (KeyError, TypeError, ValueError) as error:
            self._reply(400, {"error": {"type": "invalid_request_error", "message": f"Bad request: {error!r}"}})

    def _answer(self, request: dict[str, Any]) -> None:
        if request.get("stream"):
            raise ValueError("this stand-in does not stream")
        question = sum(message["role"] == "user" for message in request["messages"])
        if question == 1:
            self.server.refusals_left = OUTAGE
        if question == 3 and self.server.refusals_left:
            self.server.refusals_left -= 1
            return self._reply(503, {"error": {"message": "The server is overloaded."}})
        message = {"role": "assistant", "content": ANSWERS[(question - 1) % len(ANSWERS)]}
        choices = [{"index": 0, "message": message, "finish_reason": "stop"}]
        self._reply(200, {"id": "1", "object": "chat.completion", "model": request["model"], "choices": choices})

    def _charge(self, request: dict[str, Any]) -> None:
        charges, key = self.server.charges, self.headers.get("Idempotency-Key")
        if key in self.server.charges_by_key:
            return self._reply(200, self.server.charges_by_key[key])
        is_first = all(each["order"] != request["order"] for each in charges)
        charge = {"receipt": len(charges) + 1, "order": request["order"], "cents": request["cents"]}
        charges.append(charge)
        if key:
            self.server.charges_by_key[key] = charge
        if not is_first:
            self._reply(200, charge)

    def _reply(self, status: int, body: object) -> None:
        content = json.dumps(body).encode()
        self.send_response(status)
        self.send_header("content-type", "application/json")
        self.send_header("content-length", str(len(content)))
        self.end_headers()
        self.wfile.write(content)

    def log_message(self, format: str, *args: Any) -> None:
        """The services run in the background of the reader's terminal, so they keep quiet."""


if __name__ == "__main__":
    with Services(int(sys.argv[1]) if sys.argv[1:] else 8001) as services, contextlib.suppress(KeyboardInterrupt):
        print(f"The model and the bank are at http://127.0.0.1:{services.server_port}", flush=True)
        services.serve_forever()
