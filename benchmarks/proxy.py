"""Measures `undaunted serve` beside nginx as a plain keep-alive proxy, all on loopback.

Needs Linux, nginx and wrk. Usage: benchmarks/proxy.py [BINARY] [--seconds N] [--rounds N]
The exit code is 1 if a target is missed.
"""

import argparse
import asyncio
import json
import re
import resource
import shutil
import socket
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from pathlib import Path

PATH = "/openai/chat/completions"
STREAMS = 2000
CONNECTIONS = 32
ANSWER = json.dumps(
    {
        "id": "chatcmpl-1",
        "object": "chat.completion",
        "model": "m",
        "choices": [{"index": 0, "message": {"role": "assistant", "content": "Hello. " * 20}, "finish_reason": "stop"}],
        "usage": {"prompt_tokens": 70, "completion_tokens": 30, "total_tokens": 100},
    }
)


def question(size: int, *, stream: bool = False) -> str:
    """A chat request of about `size` bytes, in turns of about 250."""
    turn = {"role": "user", "content": [{"type": "text", "text": 'Say "hello".\n' * 12}]}
    return json.dumps({"model": "m", "stream": stream, "messages": [turn] * (size // len(json.dumps(turn)))})


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return int(listener.getsockname()[1])


@contextmanager
def process(*command: str | Path) -> Iterator["subprocess.Popen[str]"]:
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, env={"UNDAUNTED_LOG": "warn"}) as child:
        try:
            yield child
        finally:
            child.kill()


@contextmanager
def nginx(location: str, upstream: str = "") -> Iterator[int]:
    """One nginx process that serves `location`; yields its port."""
    port = free_port()
    with tempfile.TemporaryDirectory() as folder:
        paths = "".join(f"{kind}_temp_path {folder};" for kind in ("client_body", "proxy", "fastcgi", "uwsgi", "scgi"))
        config = Path(folder, "nginx.conf")
        config.write_text(
            f"daemon off; master_process off; pid {folder}/pid; error_log stderr; events {{}}"
            f"http {{ access_log off; keepalive_requests 100000000; {paths} {upstream}"
            f"server {{ listen 127.0.0.1:{port}; location / {{ {location} }} }} }}"
        )
        with process(shutil.which("nginx") or "/usr/sbin/nginx", "-e", "stderr", "-c", config) as child:
            while not Path(folder, "pid").exists():
                if child.poll() is not None:
                    sys.exit("nginx did not start")
                time.sleep(0.01)
            yield port


def instant_provider() -> AbstractContextManager[int]:
    return nginx(f"default_type application/json; return 200 '{ANSWER}';")


@contextmanager
def undaunted(binary: str, upstream: int, *flags: str) -> Iterator[tuple[int, int]]:
    """One worker, with a fallback so that requests are searched for state; yields its port and process id."""
    url = f"http://127.0.0.1:{upstream}"
    targets = f'targets = [{{ url = "{url}" }}, {{ url = "{url}", model = "other" }}]'
    with tempfile.NamedTemporaryFile("w", suffix=".toml") as config:
        print(*(f"[routes.{name}]\n{targets}" for name in ("openai", "anthropic", "gemini")), sep="\n", file=config)
        config.flush()
        flags += ("--config", config.name, "--listen", "127.0.0.1:0", "--workers", "1")
        with process(binary, "serve", *flags) as child:
            assert child.stdout is not None
            yield int(child.stdout.readline().rsplit(":", 1)[1]), child.pid


def resident_bytes(pid: int) -> int:
    return int(Path(f"/proc/{pid}/statm").read_text().split()[1]) * resource.getpagesize()


def requests_a_second(port: int, seconds: int) -> float:
    with tempfile.NamedTemporaryFile("w", suffix=".lua") as script:
        script.write(
            f'wrk.method = "POST"\nwrk.body = [==[{question(1000)}]==]\n'
            'wrk.headers["Content-Type"] = "application/json"\nwrk.headers["Authorization"] = "Bearer dummy"\n'
        )
        script.flush()
        load = ["wrk", "-t1", f"-c{CONNECTIONS}", f"-d{seconds}s", "-s", script.name, f"http://127.0.0.1:{port}{PATH}"]
        output = subprocess.run(load, capture_output=True, text=True, check=True).stdout
    rate = re.search(r"Requests/sec:\s*([\d.]+)", output)
    if rate is None or "Non-2xx" in output or "Socket errors" in output:
        sys.exit(f"not every request succeeded:\n{output}")
    return float(rate[1])


def throughput(binary: str, seconds: int, rounds: int) -> tuple[list[tuple[float, float]], int]:
    """The rates of nginx and of the proxy, which take turns in each round, and the proxy's memory when idle."""
    with ExitStack() as stack:
        provider = stack.enter_context(instant_provider())
        pool = f"upstream provider {{ server 127.0.0.1:{provider}; keepalive 64; keepalive_requests 100000000; }}"
        relay = 'proxy_pass http://provider; proxy_http_version 1.1; proxy_set_header Connection "";'
        peer = stack.enter_context(nginx(relay, pool))
        ours, pid = stack.enter_context(undaunted(binary, provider))
        rates = [(requests_a_second(peer, seconds), requests_a_second(ours, seconds)) for _ in range(rounds)]
        return rates, resident_bytes(pid)


async def provide(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
    """Answers whole requests, and leaves streams open after one delta."""
    try:
        while True:
            length = re.search(rb"content-length: (\d+)", await reader.readuntil(b"\r\n\r\n"))
            assert length is not None
            if b'"stream": true' in (await reader.readexactly(int(length[1])))[:40]:
                event = 'data: {"choices":[{"index":0,"delta":{"content":"Hello."}}]}\n\n'
                writer.write(f"HTTP/1.1 200 OK\r\ncontent-type: text/event-stream\r\n\r\n{event}".encode())
            else:
                writer.write(f"HTTP/1.1 200 OK\r\ncontent-length: {len(ANSWER)}\r\n\r\n{ANSWER}".encode())
    except (asyncio.IncompleteReadError, ConnectionError):
        writer.close()


async def ask(port: int, body: bytes) -> asyncio.StreamWriter:
    """Waits for the answer's text, and leaves the connection open."""
    reader, writer = await asyncio.open_connection("127.0.0.1", port)
    writer.write(f"POST {PATH} HTTP/1.1\r\nhost: localhost\r\ncontent-length: {len(body)}\r\n\r\n".encode())
    writer.write(body)
    await asyncio.wait_for(reader.readuntil(b"Hello."), 30)
    return writer


async def streams_and_bodies(binary: str) -> tuple[float, dict[int, float]]:
    """Bytes of memory for each open stream, and the median seconds of a call by the size of its body."""
    server = await asyncio.start_server(provide, "127.0.0.1", 0, limit=1 << 24)
    with undaunted(binary, server.sockets[0].getsockname()[1]) as (port, pid):
        before, body = resident_bytes(pid), question(1000, stream=True).encode()
        streams = [await ask(port, body) for _ in range(STREAMS)]
        each = (resident_bytes(pid) - before) / STREAMS
        times: dict[int, float] = {}
        for size in (100_000, 1_000_000, 10_000_000):
            body, samples = question(size).encode(), []
            for _ in range(15):
                started = time.perf_counter()
                (await ask(port, body)).close()
                samples.append(time.perf_counter() - started)
            times[size] = statistics.median(samples)
    for stream in streams:
        stream.close()
    server.close()
    await asyncio.gather(*(asyncio.all_tasks() - {asyncio.current_task()}))
    return each, times


def verdict(*results: tuple[bool, str]) -> int:
    """Prints whether each target is met, and returns the exit code."""
    for is_met, line in results:
        print("met   " if is_met else "MISSED", line)
    return 0 if all(is_met for is_met, _ in results) else 1


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("binary", nargs="?", default="target/release/undaunted")
    parser.add_argument("--seconds", type=int, default=1, help="the length of each round of load")
    parser.add_argument("--rounds", type=int, default=31)
    options = parser.parse_args()
    _, most_files = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (min(most_files, 1 << 16), most_files))

    rates, idle = throughput(options.binary, options.seconds, options.rounds)
    theirs, ours = (statistics.median(column) for column in zip(*rates, strict=True))
    # Within a round, since the machine's own speed drifts from one to the next.
    ratio = statistics.median(our_rate / their_rate for their_rate, our_rate in rates)
    each, times = asyncio.run(streams_and_bodies(options.binary))
    per_byte = [seconds / size for size, seconds in times.items()]
    growth = per_byte[-1] / min(per_byte)
    by_size = ", ".join(f"{size / 1e6:g} MB in {seconds * 1e3:.1f} ms" for size, seconds in times.items())
    return verdict(
        (ratio >= 0.6, f"{ours:,.0f} requests/s to nginx's {theirs:,.0f}: {ratio:.2f} (at least 0.6)"),
        (idle < 30e6, f"{idle / 1e6:.1f} MB idle, after the load (under 30)"),
        (each < 100e3, f"{each / 1e3:.0f} KB for each of {STREAMS:,} open streams (under 100)"),
        (growth < 2, f"{by_size}: a byte of the largest costs {growth:.2f} of the cheapest (under 2)"),
    )


if __name__ == "__main__":
    sys.exit(main())
