"""What every example must get through: its provider is down at first, and its payment's reply is lost."""

import json
import os
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import parse_qs, urlsplit

sys.path.append(str(Path(__file__).parents[2] / "python" / "tests" / "frameworks"))

from faulty_provider import Answer, Error, Provider

ORDER = {"order": 42, "cents": 1999}
RECEIPT = "rcpt-7301"
# One more than the SDKs' own two retries would get past.
REFUSALS = 3


def model(request):
    """Asks for the charge until it has seen a receipt, as a real model would."""
    if RECEIPT in json.dumps(request):
        return Answer(f"Charged. The receipt is {RECEIPT}.")
    return Answer(tool="charge", args=ORDER)


class Payments(ThreadingHTTPServer):
    """Charges as often as it is asked, so any repeat shows, and hangs up on the first charge without a reply."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url, self.charges = f"http://127.0.0.1:{self.server_port}", []
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        charges = self.server.charges
        charges.append({**json.loads(self.rfile.read(int(self.headers["content-length"]))), "receipt": RECEIPT})
        if len(charges) > 1:
            self.reply(charges[-1])

    def do_GET(self):
        [order] = parse_qs(urlsplit(self.path).query)["order"]
        self.reply([charge for charge in self.server.charges if str(charge["order"]) == order])

    def reply(self, body):
        self.send_response(200)
        self.send_header("content-type", "application/json")
        self.end_headers()
        self.wfile.write(json.dumps(body).encode())

    def log_message(self, *_):
        pass


class BadDay:
    """The two servers, and an environment in which a program finds only them. Its home is `folder`."""

    def __init__(self, folder):
        # The last reply ends a run that would otherwise ask for ever.
        self.provider = Provider(*[Error(503)] * REFUSALS, *[model] * 4, Answer("I give up."))
        self.payments = Payments()
        self.environment = {
            "PATH": os.environ["PATH"],
            "HOME": str(folder),
            "PAYMENTS_URL": self.payments.url,
            "OPENAI_BASE_URL": f"{self.provider.url}/v1",
            "ANTHROPIC_BASE_URL": self.provider.url,
            "GOOGLE_GEMINI_BASE_URL": self.provider.url,
            **dict.fromkeys(["OPENAI_API_KEY", "ANTHROPIC_API_KEY", "GOOGLE_API_KEY"], "dummy"),
            # A request for a real provider ends at a server that refuses to tunnel it.
            "HTTPS_PROXY": self.payments.url,
            "OPENAI_AGENTS_DISABLE_TRACING": "1",
            "LITELLM_LOCAL_MODEL_COST_MAP": "True",
        }

    def assert_survived(self, finished):
        """`finished` is the program's `CompletedProcess`, with its output as text."""
        assert finished.returncode == 0, finished.stdout + finished.stderr
        assert self.payments.charges == [{**ORDER, "receipt": RECEIPT}]
        assert f"The receipt is {RECEIPT}." in finished.stdout
        assert len(self.provider.requests) == REFUSALS + 2

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.provider.close()
        self.payments.shutdown()
        self.payments.server_close()
