"""Targets on loopback that reply from a row's scripts, as a model, an ordinary API or an MCP server's tool.

A reply is a status, a name from `wires.py`, a list of a stream's pieces and pauses, or a table with a `reply` or a
`status` (with `code`, `param`, `message` and `headers`), and perhaps `after` so many seconds or for so many `times`.
"""

import contextlib
import json
import socket
import struct
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import wires


class Target:
    def __init__(self, name, script, tools):
        self.name = name
        self.tools = tools
        tables = [r if isinstance(r, dict) else {"status" if isinstance(r, int) else "reply": r} for r in script]
        self.script = [table for table in tables for _ in range(table.get("times", 1))]
        self.arrivals = []
        self.at_once = self.most_at_once = 0
        self.closing = threading.Event()
        self._lock = threading.Lock()

    @contextlib.contextmanager
    def listening(self):
        server = _Server(("127.0.0.1", 0), _Handler, bind_and_activate=False)
        server.target = self
        server.server_bind()
        self.url = f"http://127.0.0.1:{server.server_address[1]}"
        with server, contextlib.ExitStack() as stack:
            # A port that is bound and not listening refuses connections, and nothing else can take it.
            if self.script[0].get("reply") != "closed":
                server.server_activate()
                threading.Thread(target=server.serve_forever, args=[0.005], daemon=True).start()
                stack.callback(server.shutdown)
            stack.callback(self.closing.set)
            yield self

    def next_reply(self):
        """Takes as long as the reply says, during which the request counts as open."""
        with self._lock:
            reply = self.script[min(len(self.arrivals), len(self.script) - 1)]
            self.arrivals.append(time.monotonic())
            self.at_once += 1
            self.most_at_once = max(self.most_at_once, self.at_once)
        self.closing.wait(reply.get("after", 0))
        with self._lock:
            self.at_once -= 1
        return reply


class _Server(ThreadingHTTPServer):
    request_queue_size = 64

    def handle_error(self, request, client_address):
        """A client that has timed out breaks the pipe, which is no fault of the test's."""


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def log_message(self, *arguments):
        pass

    def do_GET(self):
        self.send(405, "")

    do_DELETE = do_GET

    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["content-length"])))
        target = self.server.target
        if self.path == "/mcp":
            self.serve_mcp(target.tools, request)
        elif self.path == "/tool":
            self.reply(target, {"ok": {"text": f"Hello from {target.name}"}})
        else:
            bodies, pieces = (wires.gemini if "enerateContent" in self.path else wires.chat)(target.name)
            self.reply(target, bodies, pieces if request.get("stream") or "stream" in self.path else None)

    def serve_mcp(self, tools, request):
        def result(**fields):
            return {"jsonrpc": "2.0", "id": request["id"], "result": fields}

        if request["method"] == "tools/call":
            target = tools[request["params"]["name"]]
            self.reply(target, {"ok": result(content=[{"type": "text", "text": f"Hello from {target.name}"}])})
        elif request["method"] == "initialize":
            about = {"name": "scripted", "version": "1"}
            self.send(200, result(protocolVersion="2025-06-18", capabilities={"tools": {}}, serverInfo=about))
        elif request["method"] == "tools/list":
            self.send(200, result(tools=[{"name": name, "inputSchema": {"type": "object"}} for name in tools]))
        else:
            self.send(*((200, result()) if "id" in request else (202, "")))

    def reply(self, target, bodies, pieces=None):
        reply = target.next_reply()
        match reply.get("reply"):
            case None:
                error = {"message": "It went wrong."} | {
                    k: reply[k] for k in ("message", "code", "param") if k in reply
                }
                self.send(reply["status"], {"error": error}, reply.get("headers", {}))
            case "reset":
                self.cut()
            case "hang":
                self.hang(target)
            case "half a body" | "head, then hang" as name:
                body = json.dumps(bodies["ok"])
                self.send(200, body[: len(body) // 2], {"content-length": len(body)})
                self.close_connection = True
                if name == "head, then hang":
                    self.hang(target)
            case "web page":
                self.send(200, "<!doctype html><title>Please sign in</title>", {"content-type": "text/html"})
            case "nothing":
                self.send(200, "")
            case str(name) if pieces is None:
                self.send(200, bodies[name])
            case script:
                self.stream(target, wires.STREAMED[script] if isinstance(script, str) else script, pieces)

    def stream(self, target, script, pieces):
        self.send(200, "", {"content-type": "text/event-stream", "transfer-encoding": "chunked"})
        for piece in script:
            if piece == "cut":
                # Not a reset, which could overtake what has been sent.
                self.close_connection = True
                return
            if piece == "hang":
                self.hang(target)
                return
            if isinstance(piece, float):
                target.closing.wait(piece)
            elif chunk := pieces[piece].encode():
                self.wfile.write(b"%x\r\n%s\r\n" % (len(chunk), chunk))
        self.wfile.write(b"0\r\n\r\n")

    def send(self, status, body, headers=None):
        body = (body if isinstance(body, str) else json.dumps(body)).encode()
        headers = {"content-type": "application/json", **(headers or {})}
        if "transfer-encoding" not in headers:
            headers.setdefault("content-length", len(body))
        self.send_response(status)
        for name, value in headers.items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(body)

    def hang(self, target):
        target.closing.wait()
        self.close_connection = True

    def cut(self):
        self.connection.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
        self.connection.shutdown(socket.SHUT_RDWR)
        self.close_connection = True
