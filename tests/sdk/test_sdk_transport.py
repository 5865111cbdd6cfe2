"""How the proxy reaches an upstream: TLS, HTTP/2, and the proxy variables."""

import json
import shutil
import socket
import socketserver
import ssl
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
import sdk_upstream as does
import sdk_wire
from sdk_clients import KEY, Chat

HELLO = "Hello, wörld"

# Speaks only HTTP/2, allows 100 streams on a connection, and answers none until `count` are open.
HTTP2_SERVER = """
const [key, cert, count, answer] = process.argv.slice(1), read = require("fs").readFileSync, open = [];
const options = { key: read(key), cert: read(cert), settings: { maxConcurrentStreams: 100 } };
const server = require("http2").createSecureServer(options, (request, response) => {
  request.resume();
  response.setHeader("content-type", "application/json");
  if (open.push(response) == count) open.forEach((response) => response.end(answer));
});
server.listen(0, "127.0.0.1", () => console.log(String(server.address().port)));
"""


@pytest.fixture
def secure(certificate):
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(keyfile=certificate[0], certfile=certificate[1])
    with does.Upstream(tls=context) as upstream:
        yield upstream


@pytest.fixture
def serve_with(serve, monkeypatch):
    """As `serve`, with variables that only the proxy sees."""

    def start(url, **variables):
        with monkeypatch.context() as patch:
            for name, value in variables.items():
                patch.setenv(name, value)
            return serve(url)

    return start


@pytest.fixture
def tunnel(secure):
    """A CONNECT proxy that leads only to `secure`, and keeps the heads that it was sent."""

    def pump(source, sink):
        try:
            while data := source.recv(65536):
                sink.sendall(data)
        except OSError:
            pass

    class Tunnel(socketserver.StreamRequestHandler):
        def handle(self):
            self.server.heads.append(b"".join(iter(self.rfile.readline, b"\r\n")).decode())
            with socket.create_connection(secure.server_address) as upstream:
                self.wfile.write(b"HTTP/1.1 200 OK\r\n\r\n")
                threading.Thread(target=pump, args=(upstream, self.connection), daemon=True).start()
                pump(self.connection, upstream)

    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), Tunnel) as server:
        server.heads, server.daemon_threads = [], True
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


def test_https_goes_through_one_pooled_tunnel_that_alone_sees_the_proxys_password(
    serve_with, secure, certificate, tunnel
):
    proxy_url = f"http://me:pw@127.0.0.1:{tunnel.server_address[1]}"
    client = serve_with(secure.url, SSL_CERT_FILE=certificate[1], HTTPS_PROXY=proxy_url)(Chat)
    assert [client.ask(), client.ask()] == [HELLO, HELLO]
    [head] = tunnel.heads
    assert head.startswith(f"CONNECT 127.0.0.1:{secure.server_port} ")
    assert "Basic bWU6cHc=" in head and KEY not in head
    assert not any(request.holds("bWU6cHc=") for request in secure.requests)


def test_an_untrusted_certificate_stops_the_call_at_once(serve, secure):
    with pytest.raises(Chat.error, match="certificate") as raised:
        serve(secure.url)(Chat).ask()
    assert raised.value.response.headers["x-undaunted-attempts"] == "1"
    assert secure.requests == []


def test_with_no_roots_installed_http_works_and_https_says_why_it_does_not(serve_with, primary, secure, tmp_path):
    (tmp_path / "none.pem").touch()
    assert serve_with(primary.url, SSL_CERT_FILE="none.pem")(Chat).ask() == HELLO
    with pytest.raises(Chat.error, match="No CA certificates"):
        serve_with(secure.url, SSL_CERT_FILE="none.pem")(Chat).ask()


@pytest.mark.skipif(not shutil.which("node"), reason="the HTTP/2 server needs Node.js")
def test_http2_calls_do_not_queue_behind_a_connections_stream_limit(serve_with, certificate):
    calls = 120
    command = ["node", "-e", HTTP2_SERVER, *certificate, str(calls), json.dumps(sdk_wire.Chat().whole(False))]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server, ThreadPoolExecutor(calls) as pool:
        try:
            client = serve_with(f"https://127.0.0.1:{int(server.stdout.readline())}", SSL_CERT_FILE=certificate[1])(
                Chat
            )
            assert list(pool.map(lambda _: client.ask(), range(calls), timeout=120)) == [HELLO] * calls
        finally:
            server.kill()
