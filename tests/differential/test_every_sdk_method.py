"""Whatever succeeds with the bare SDK succeeds under `undaunted run`, but for a known write."""

import contextlib
import json
import re
import threading
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
import sdk_wire
from sdk_methods import SDKS, call

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("ignore")]

# The requests that may be lost to one 503, because a second could start the same work or store the same thing again.
KNOWN_WRITES = re.compile(
    r"POST .*/(batches|file_batches|jobs|files|uploads|assistants|threads|threads/x/messages|runs|submit_tool_outputs"
    r"|conversations|items|vector_stores|containers|videos(/edits|/extensions|/x/remix)?|events|invocations"
    r"|cachedContents|x:batchGenerateContent|x:predictLongRunning)$"
)


class Anything(BaseHTTPRequestHandler):
    """Answers a generation as its API would, and all else with an object that will pass for most things."""

    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    wbufsize = -1

    def answer(self):
        body = self.rfile.read(int(self.headers.get("content-length", 0)))
        path = self.path.split("?")[0]
        # A multipart body has a new boundary each time.
        is_json = "json" in self.headers.get("content-type", "")
        self.server.requests.append((f"{self.command} {path}", self.path, body if is_json else len(body)))
        status, kind, text = 200, "application/json", '{"id": "x", "name": "batches/x"}'
        if self.server.faults:
            self.server.faults -= 1
            status, text = 503, '{"error": {"code": 503, "message": "Not just now."}}'
        elif path.endswith(":streamGenerateContent"):
            kind, text = "text/event-stream", "".join(sdk_wire.Gemini().stream(tool=False))
        elif path == "/completions":
            text = '{"choices": [{"text": "Hi", "finish_reason": "stop"}]}'
        elif self.command == "POST":
            with contextlib.suppress(StopIteration):
                text = json.dumps(sdk_wire.for_path(path).whole(tool=False))
        self.send_response(status)
        for name, value in {"content-type": kind, "content-length": len(text.encode()), "retry-after-ms": 1}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(text.encode())

    do_GET = do_POST = do_PUT = do_PATCH = do_DELETE = answer

    def log_message(self, *_):
        pass


@pytest.fixture
def provider():
    with ThreadingHTTPServer(("127.0.0.1", 0), Anything) as server:
        server.url = f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


@dataclass
class Outcome:
    error: Exception | None
    requests: list


def attempt(provider, client, method, faults):
    provider.requests, provider.faults = [], faults
    try:
        call(client, *method)
    except Exception as error:
        return Outcome(error, provider.requests)
    return Outcome(None, provider.requests)


@pytest.mark.parametrize(("sdk", "least"), [("openai", 400), ("anthropic", 400), ("gemini", 60), ("vertex", 50)])
def test_what_succeeds_alone_succeeds_under_run(provider, under_run, sdk, least):
    route, connect, methods_of = SDKS[sdk]
    alone, protected = connect(provider.url), connect(under_run(provider.url)[route])
    methods, untested, worse = list(methods_of(alone)), [], []
    for method in methods:
        name = ".".join(method[0])
        healthy = attempt(provider, alone, method, faults=0)
        if healthy.error or not healthy.requests:
            untested.append(f"{name}: {healthy.error!r:.120}")
            continue
        faulty = attempt(provider, protected, method, faults=1)
        # A call that recovers goes on as a healthy one, so only the others need making again.
        recovered = Outcome(None, faulty.requests[1:])
        if (through := attempt(provider, protected, method, faults=0) if faulty.error else recovered) != healthy:
            worse.append(f"{name}, healthy: {through}, not {healthy}")
        is_lost_write = len(faulty.requests) == 1 and KNOWN_WRITES.match(faulty.requests[0][0])
        if faulty.error and not is_lost_write and not attempt(provider, alone, method, faults=1).error:
            worse.append(f"{name}, after one 503: {faulty}")
    print(f"{len(methods) - len(untested)} of {len(methods)} methods were called. Not these:", *untested, sep="\n")
    assert not worse, "\n".join(worse)
    # The rest need arguments or answers that cannot be guessed, or belong to Google's other platform.
    assert len(methods) - len(untested) >= least
