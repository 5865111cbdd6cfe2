"""A fleet on loopback: Redis, proxies, a provider, and callers."""

import contextlib
import http.client
import json
import socket
import subprocess
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

ANSWER = json.dumps({"choices": [{"message": {"role": "assistant", "content": "hi"}, "finish_reason": "stop"}]})


def until(condition, what):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(0.01)


class Child:
    """Has a `process`, which ends with the `with` block if it is not killed sooner."""

    def kill(self):
        self.process.kill()
        self.process.wait()
        self.process.stdout.close()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.kill()


class Redis(Child):
    def __init__(self, folder, certificate=None):
        self.folder, self.certificate = folder, certificate
        # Redis cannot be handed a socket, so something else may take the port in between.
        for _ in range(10):
            with socket.create_server(("127.0.0.1", 0)) as free:
                self.port = free.getsockname()[1]
            if self.start():
                break
        self.url = f"{'rediss' if certificate else 'redis'}://127.0.0.1:{self.port}"

    def start(self):
        durable = ["--appendonly", "yes", "--appendfsync", "always", "--save", ""]
        command = ["redis-server", "--bind", "127.0.0.1", "--port", str(self.port), *durable]
        if self.certificate:
            command += ["--port", "0", "--tls-port", str(self.port), "--tls-auth-clients", "no"]
            command += ["--tls-key-file", self.certificate[0], "--tls-cert-file", self.certificate[1]]
        self.process = subprocess.Popen(command, cwd=self.folder, stdout=subprocess.PIPE, text=True)
        return any("Ready to accept connections" in line for line in self.process.stdout)

    def ask(self, *words):
        return subprocess.check_output(["redis-cli", "-p", str(self.port), *words], text=True)

    def subscribers(self):
        return self.ask("client", "list", "type", "pubsub").count("id=")


class Exchange(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_POST(self):
        self.rfile.read(int(self.headers["content-length"]))
        status, headers = self.server.behave(self)
        self.server.log.append((time.monotonic(), status))
        body = (ANSWER if status == 200 else "{}").encode()
        self.send_response(status)
        for name, value in {"content-type": "application/json", "content-length": len(body), **headers}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


class Provider(ThreadingHTTPServer):
    """Answers as `behave` says, and logs when, and with what status."""

    request_queue_size = 512

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Exchange)
        self.url, self.log = f"http://127.0.0.1:{self.server_port}", []
        self.answer(200)
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def answer(self, status, headers=None):
        self.behave = lambda _: (status, headers or {})

    def times(self, status):
        return [at for at, answered in self.log if answered == status]

    def handle_error(self, *_):
        """Proxies are killed with requests in hand."""

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()


class Proxy(Child):
    def __init__(self, undaunted, folder, provider, store, policy):
        targets = f'targets = [{{ url = "{provider.url}" }}]'
        routes = "".join(f"[routes.{name}]\n{targets}\n" for name in ("openai", "anthropic", "gemini"))
        config = folder / "fleet.toml"
        config.write_text(f'[policy]\n{policy}\n{routes}[routes.shop]\ndialect = "http"\n{targets}\n')
        flags = ["--listen", "127.0.0.1:0", "--workers", "1", "--config", config, "--store", store]
        self.process = subprocess.Popen(
            [undaunted, "serve", *flags], stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True
        )
        self.url = self.process.stdout.readline().split()[-1]

    def request(self, method, path, body=None, headers=None):
        with contextlib.closing(
            http.client.HTTPConnection(self.url.removeprefix("http://"), timeout=120)
        ) as connection:
            connection.request(method, path, body, {"authorization": "Bearer dummy", **(headers or {})})
            response = connection.getresponse()
            return response.status, response.read()

    def chat(self):
        return self.request("POST", "/openai/chat/completions", '{"model": "m", "messages": []}')[0]

    def pay(self, key):
        return self.request("POST", "/shop/pay", "{}", {"idempotency-key": key})[0]

    def gates(self):
        return json.loads(self.request("GET", "/status")[1])["gates"]

    def gate(self):
        gates = self.gates()
        return gates[0] if gates else {"circuit": "closed", "paused_for_ms": None, "waiting": 0}


@contextlib.contextmanager
def fleet(count, undaunted, folder, provider, store, policy):
    with contextlib.ExitStack() as stack:
        yield [stack.enter_context(Proxy(undaunted, folder, provider, store, policy)) for _ in range(count)]


def failed_requests_in_an_outage(proxies, provider, callers, probes):
    """Callers start 50 ms apart, spread over the proxies. The outage ends after so many probes of the open gate."""
    provider.answer(200)
    assert all(proxy.chat() == 200 for proxy in proxies)
    provider.log.clear()
    provider.answer(503)
    statuses = []
    threads = [
        threading.Timer(caller * 0.05, lambda proxy: statuses.append(proxy.chat()), [proxies[caller % len(proxies)]])
        for caller in range(callers)
    ]
    for thread in threads:
        thread.start()
    until(lambda: all(proxy.gate()["circuit"] != "closed" for proxy in proxies), "the gates to open")
    to_open = len(provider.log)
    until(lambda: len(provider.log) >= to_open + probes, "the probes")
    provider.answer(200)
    for thread in threads:
        thread.join()
    assert statuses == [200] * callers
    return provider.times(503)
