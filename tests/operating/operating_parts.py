"""A proxy to watch and steer, and somewhere for its spans to go."""

import contextlib
import gzip
import http.client
import json
import os
import signal
import subprocess
import tempfile
import threading
from concurrent.futures import Future
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

from fleet_parts import Child, until

QUICK = 'initial_delay = "1ms"\njitter = "none"'
# Once its gate has opened, nothing but an operator brings a target back.
PATIENT = 'initial_delay = "1ms"\nfailure_threshold = 2\ncooldown = "5m"\nmax_wait = "1h"'


def configuration(primary, fallback=None, policy=QUICK, top=""):
    """Every default route leads to `primary`, so that none leads to a real provider."""
    targets = [f'{{ name = "primary", url = "{primary.url}" }}']
    targets += [f'{{ name = "fallback", url = "{fallback.url}" }}'] if fallback else []
    routes = "".join(
        f"[routes.{name}]\ntargets = [{', '.join(targets)}]\n" for name in ("openai", "anthropic", "gemini")
    )
    return f"{top}\n[policy]\n{policy}\n{routes}"


def shop(upstream):
    return f'[routes.shop]\ndialect = "http"\ntargets = [{{ name = "till", url = "{upstream.url}" }}]\n'


def in_background(work):
    """A thread that cannot hold up the exit, as a pool's would if a test failed with a call still waiting."""
    future = Future()

    def run():
        try:
            future.set_result(work())
        except Exception as error:
            future.set_exception(error)

    threading.Thread(target=run, daemon=True).start()
    return future


class Address:
    """What can be asked of the proxy at `url`."""

    def __init__(self, url, token=None):
        self.url, self.token = url.rstrip("/"), token

    def connect(self):
        return http.client.HTTPConnection(self.url.removeprefix("http://"), timeout=120)

    def request(self, method, path, body=None, headers=None, connection=None):
        ours = {"x-undaunted-token": self.token} if self.token else {}
        ours |= {} if body is None else {"content-type": "application/json"}
        with contextlib.nullcontext(connection) if connection else contextlib.closing(self.connect()) as connection:
            connection.request(method, path, None if body is None else json.dumps(body), ours | (headers or {}))
            response = connection.getresponse()
            response.text = response.read().decode()
            return response

    def chat(self, model="m", key="dummy", **options):
        headers = {"authorization": f"Bearer {key}", **options.pop("headers", {})}
        return self.request("POST", "/openai/chat/completions", {"model": model, "messages": []}, headers, **options)

    def served_by(self, **options):
        response = self.chat(**options)
        assert response.status == 200, response.text
        return response.getheader("x-undaunted-target")

    def pay(self, key, **order):
        return self.request("POST", "/shop/chat/completions", order, {"idempotency-key": key})

    def get(self, path):
        response = self.request("GET", path)
        assert response.status == 200, response.text
        return json.loads(response.text)

    def target(self, name="openai/primary"):
        return next(target for target in self.get("/status/live")["targets"] if target["id"] == name)

    def steer(self, order, target, **options):
        return self.request("POST", "/status/steer", {"order": order, "target": target}, **options)


class Proxy(Address, Child):
    def __init__(self, undaunted, folder, config, flags, variables):
        self.undaunted, folder = undaunted, Path(tempfile.mkdtemp(dir=folder))
        self.config, self.log = folder / "undaunted.toml", folder / "log"
        self.config.write_text(config)
        command = [undaunted, "serve", "--listen", "127.0.0.1:0", "--workers", "1", *flags]
        with self.log.open("w") as log:
            environment = os.environ | variables
            self.process = subprocess.Popen(
                command, stdout=subprocess.PIPE, stderr=log, cwd=folder, env=environment, text=True
            )
        line = self.process.stdout.readline()
        assert line, self.log.read_text()
        super().__init__(line.split()[-1], variables.get("TOKEN"))

    def command(self, *words, **variables):
        command = [self.undaunted, *words, "--proxy", self.url]
        return subprocess.run(command, env=os.environ | variables, capture_output=True, text=True)

    def reload(self, config):
        """Returns what the proxy logged. With `None`, the file is removed."""
        self.config.unlink() if config is None else self.config.write_text(config)
        earlier = len(self.log.read_text())
        self.process.send_signal(signal.SIGHUP)
        until(lambda: "reloaded" in self.log.read_text()[earlier:], "the reload")
        return self.log.read_text()[earlier:]

    def stop(self):
        self.process.terminate()
        return self.process.wait(60)


class Export(BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers["content-length"]))
        body = gzip.decompress(body) if self.headers["content-encoding"] == "gzip" else body
        self.server.exports.append((self.path, self.headers, body))
        self.send_response(200)
        self.send_header("content-length", "0")
        self.end_headers()

    def log_message(self, *_):
        pass


class Collector(ThreadingHTTPServer):
    """Keeps what it is sent, and reads OTLP's JSON. `scripts/test-operating` uses a real one."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Export)
        self.exports = []
        self.variables = {
            "OTEL_EXPORTER_OTLP_ENDPOINT": f"http://127.0.0.1:{self.server_port}",
            "OTEL_EXPORTER_OTLP_PROTOCOL": "http/json",
        }
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def spans(self):
        """In the order in which they began, each with its attributes as a dictionary."""
        resources = [resource for _, _, body in self.exports for resource in json.loads(body)["resourceSpans"]]
        spans = [span for resource in resources for scope in resource["scopeSpans"] for span in scope["spans"]]
        for span in spans:
            span["attributes"] = {pair["key"]: plain(pair["value"]) for pair in span["attributes"]}
        return sorted(
            spans, key=lambda span: (int(span["startTimeUnixNano"]), "undaunted.attempt" in span["attributes"])
        )

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()


def plain(value):
    [(kind, value)] = value.items()
    return int(value) if kind == "intValue" else value
