"""Measures what the status page and tracing cost `undaunted serve`, beside the same proxy with neither.

Needs Linux, nginx and wrk. Usage: benchmarks/operating.py [BINARY] [--seconds N] [--rounds N]
The exit code is 1 if a target is missed.
"""

import argparse
import json
import re
import statistics
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from http.client import HTTPConnection
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from proxy import free_port, instant_provider, requests_a_second, verdict

SPAN_DELAY_MS = 100


class Export(BaseHTTPRequestHandler):
    """Counts calls without decoding them, so that the collector takes little of the machine from the proxy."""

    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    calls = 0

    def do_POST(self) -> None:
        Export.calls += self.rfile.read(int(self.headers["content-length"])).count(b"gen_ai.operation.name")
        self.wfile.write(b"HTTP/1.1 200 OK\r\ncontent-length: 0\r\n\r\n")


@contextmanager
def undaunted(binary: str, upstream: int, collector: int | None = None) -> Iterator[int]:
    """One worker, with a fallback; yields its port."""
    url = f"http://127.0.0.1:{upstream}"
    targets = f'targets = [{{ url = "{url}" }}, {{ url = "{url}", model = "other" }}]'
    with tempfile.TemporaryDirectory() as folder:
        with open(f"{folder}/undaunted.toml", "w") as config:
            print(*(f"[routes.{name}]\n{targets}" for name in ("openai", "anthropic", "gemini")), sep="\n", file=config)
        variables = {"UNDAUNTED_LOG": "error", "XDG_STATE_HOME": folder, "OTEL_BSP_SCHEDULE_DELAY": str(SPAN_DELAY_MS)}
        if collector:
            variables["OTEL_EXPORTER_OTLP_ENDPOINT"] = f"http://127.0.0.1:{collector}"
        command = [binary, "serve", "--config", config.name, "--listen", "127.0.0.1:0", "--workers", "1"]
        with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, env=variables) as child:
            assert child.stdout is not None
            try:
                yield int(child.stdout.readline().rsplit(":", 1)[1])
            finally:
                child.kill()


def get(port: int, path: str) -> bytes:
    connection = HTTPConnection("127.0.0.1", port)
    connection.request("GET", path)
    response = connection.getresponse()
    assert response.status == 200, response.status
    return response.read()


@contextmanager
def open_page(port: int) -> Iterator[None]:
    """Asks for what the page asks for, four times as often. A browser's own work is not the proxy's."""
    closed = threading.Event()

    def watch() -> None:
        while not closed.wait(0.25):
            json.loads(get(port, "/status/live?span=3600"))
            json.loads(get(port, "/status/writes"))

    watcher = threading.Thread(target=watch)
    watcher.start()
    try:
        yield
    finally:
        closed.set()
        watcher.join()


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("binary", nargs="?", default="target/release/undaunted")
    parser.add_argument("--seconds", type=int, default=1, help="the length of each round of load")
    parser.add_argument("--rounds", type=int, default=21)
    options = parser.parse_args()
    collector = ThreadingHTTPServer(("127.0.0.1", 0), Export)
    threading.Thread(target=collector.serve_forever, daemon=True).start()

    with ExitStack() as stack:
        provider = stack.enter_context(instant_provider())
        plain, traced, unheard = (
            stack.enter_context(undaunted(options.binary, provider, port))
            for port in (None, collector.server_port, free_port())
        )
        rounds = []
        for _ in range(options.rounds):
            with open_page(plain):
                watched = requests_a_second(plain, options.seconds)
            rates = [requests_a_second(port, options.seconds) for port in (plain, traced, unheard)]
            rounds.append([rates[0], watched, *rates[1:]])
        time.sleep(10 * SPAN_DELAY_MS / 1000)
        calls = sum(map(int, re.findall(rb"^undaunted_calls_total\S+ (\d+)", get(traced, "/metrics"), re.MULTILINE)))

    alone = statistics.median(rates[0] for rates in rounds)
    # Within a round, since the machine's own speed drifts from one to the next.
    page, tracing, dead = (statistics.median(rates[column] / rates[0] for rates in rounds) for column in (1, 2, 3))
    return verdict(
        (page >= 0.95, f"with the page open: {page:.2f} of {alone:,.0f} requests/s (at least 0.95)"),
        (tracing >= 0.8, f"with every call traced: {tracing:.2f} (at least 0.8)"),
        (Export.calls == calls, f"the collector received {Export.calls:,} of {calls:,} calls (all)"),
        (dead >= 0.8, f"with a dead collector: {dead:.2f} (at least 0.8)"),
    )


if __name__ == "__main__":
    sys.exit(main())
