"""What the tests of the Python package share."""

import asyncio
import functools
import inspect
import json
import os
import socket
import subprocess
import sys
import textwrap
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import undaunted


class HttpError(Exception):
    def __init__(self, status, retry_after=None, **error):
        super().__init__(f"status {status}")
        self.status_code = status
        self.headers = {} if retry_after is None else {"Retry-After": str(retry_after)}
        self.body = {"error": error}


def scripted(*outcomes, name="tool"):
    """A function that raises or returns each outcome in turn, and then the last for ever."""

    def function(*args, **kwargs):
        outcome = outcomes[min(len(function.calls), len(outcomes) - 1)]
        function.calls.append((args, kwargs))
        if isinstance(outcome, BaseException):
            raise outcome
        return outcome

    function.calls = []
    function.__name__ = name
    return function


class Caller:
    """Decorates plain functions as they are or as coroutines, and gives back something to call plainly."""

    def __init__(self, is_async):
        self.is_async = is_async
        self._report = None
        self.waits = []

    def shaped(self, function):
        if not self.is_async:
            return function

        @functools.wraps(function)
        async def coroutine(*args, **kwargs):
            return function(*args, **kwargs)

        @functools.wraps(function)
        async def generator(*args, **kwargs):
            for item in function(*args, **kwargs):
                yield item

        return generator if inspect.isgeneratorfunction(function) else coroutine

    def resilient(self, function, fallbacks=(), **options):
        options.setdefault("on_retry", lambda retry: self.waits.append(round(retry.wait, 1)))
        wrapped = undaunted.resilient(self.shaped(function), fallbacks=map(self.shaped, fallbacks), **options)
        if not self.is_async or inspect.isgeneratorfunction(function):
            return wrapped
        return lambda *args, **kwargs: self._run(wrapped(*args, **kwargs))

    def drain(self, items, into):
        async def drain():
            async for item in items:
                into.append(item)

        self._run(drain()) if self.is_async else into.extend(items)

    @property
    def report(self):
        return self._report if self.is_async else undaunted.last_report()

    def _run(self, coroutine):
        async def run():
            try:
                return await coroutine
            finally:
                self._report = undaunted.last_report()

        return asyncio.run(run())


class FaultyServer(ThreadingHTTPServer):
    """Gives every request the same reply: a status with a body, "drop", "cut" or "hang"."""

    def __init__(self, tls=None):
        super().__init__(("127.0.0.1", 0), _Handler)
        if tls:
            self.socket = tls.wrap_socket(self.socket, server_side=True)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.reply = (200, {}, {})
        self.requests = 0
        self.closing = threading.Event()
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()

    def __exit__(self, *_):
        self.closing.set()
        self.shutdown()
        self.server_close()


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        self.rfile.read(int(self.headers.get("content-length", 0)))
        self.server.requests += 1
        reply = self.server.reply
        if reply == "hang":
            self.server.closing.wait()
        elif reply == "cut":
            self.wfile.write(b"HTTP/1.1 200 OK\r\ncontent-type: application/json\r\ncontent-length: 99\r\n\r\n{")
        elif reply != "drop":
            status, headers, body = reply
            body = (body if isinstance(body, str) else json.dumps(body)).encode()
            headers = {"content-type": "application/json", "content-length": len(body), **headers}
            head = "".join(f"{name}: {value}\r\n" for name, value in headers.items())
            self.wfile.write(f"HTTP/1.0 {status} Status\r\n{head}\r\n".encode() + body)


def unused_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def start_python(*arguments):
    """Starts an interpreter that imports the same package as the tests do."""
    environment = {**os.environ, "PYTHONPATH": str(Path(undaunted.__file__).parent.parent)}
    command = [sys.executable, *map(str, arguments)]
    return subprocess.Popen(command, env=environment, text=True, stdout=subprocess.PIPE, stderr=subprocess.STDOUT)


def start_script(source, *arguments):
    return start_python("-c", textwrap.dedent(source), *arguments)


def output_of(process):
    output, _ = process.communicate()
    assert process.returncode == 0, output
    return output
