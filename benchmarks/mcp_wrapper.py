"""The round trip of a safe call to server-everything, directly and through `undaunted mcp`, and the wrapper's memory.

Usage: python benchmarks/mcp_wrapper.py [CALLS], on Linux, with $UNDAUNTED_BIN or target/release/undaunted.
Exits with 1 if a target is missed with the official client.
"""

import asyncio
import json
import os
import statistics
import subprocess
import sys
import time
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import AbstractAsyncContextManager, asynccontextmanager
from pathlib import Path

from mcp import Client, StdioServerParameters

ROOT = Path(__file__).resolve().parent.parent
DIRECT = [str(ROOT / "tests/mcp_wrapper/node_modules/.bin/mcp-server-everything")]
WRAPPED = [os.environ.get("UNDAUNTED_BIN", str(ROOT / "target/release/undaunted")), "mcp", "--", *DIRECT]
# What any process in between costs, before it does anything.
RELAYED = ["sh", "-c", 'cat | "$0" | cat', *DIRECT]
MAX_RATIO, MAX_MEGABYTES = 1.25, 15
WARM_UP, BLOCK = 2000, 100

Echo = Callable[[], Awaitable[str]]


@asynccontextmanager
async def official(command: list[str]) -> AsyncIterator[Echo]:
    async with Client(StdioServerParameters(command=command[0], args=command[1:])) as client:

        async def echo() -> str:
            return str(getattr((await client.call_tool("echo", {"message": "hi"})).content[0], "text", ""))

        yield echo


@asynccontextmanager
async def bare(command: list[str]) -> AsyncIterator[Echo]:
    """A client that does next to nothing itself, and so shows the wrapper at its worst."""
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        ids = iter(range(sys.maxsize))

        def send(**message: object) -> bytes:
            assert process.stdin and process.stdout
            process.stdin.write(json.dumps({"jsonrpc": "2.0", **message}).encode() + b"\n")
            process.stdin.flush()
            return next(line for line in process.stdout if b'"result"' in line) if "id" in message else b""

        async def echo() -> str:
            line = send(id=next(ids), method="tools/call", params={"name": "echo", "arguments": {"message": "hi"}})
            return str(json.loads(line)["result"]["content"][0]["text"])

        greeting = {"protocolVersion": "2025-11-25", "capabilities": {}, "clientInfo": {"name": "bare", "version": "1"}}
        send(id=next(ids), method="initialize", params=greeting)
        send(method="notifications/initialized")
        yield echo


async def times(echo: Echo, count: int) -> list[float]:
    taken = []
    for _ in range(count):
        start = time.perf_counter()
        text = await echo()
        taken.append((time.perf_counter() - start) * 1e6)
        assert text == "Echo: hi", text
    return taken


def peak_megabytes() -> float:
    """Of the one wrapper among our children."""
    lists = Path("/proc/self/task").glob("*/children")
    children = [Path("/proc", pid) for listed in lists for pid in listed.read_text().split()]
    (wrapper,) = [child for child in children if b"\0mcp\0" in (child / "cmdline").read_bytes()]
    return int((wrapper / "status").read_text().split("VmHWM:")[1].split()[0]) * 1024 / 1e6


async def measure(connect: Callable[[list[str]], AbstractAsyncContextManager[Echo]], calls: int) -> bool:
    async with connect(DIRECT) as direct, connect(RELAYED) as relayed, connect(WRAPPED) as wrapped:
        samples: dict[Echo, list[float]] = {direct: [], relayed: [], wrapped: []}
        for echo in samples:
            await times(echo, WARM_UP)
        # In turns, so that both sides meet the same state of the machine.
        for _ in range(calls // BLOCK):
            for echo, taken in samples.items():
                taken += await times(echo, BLOCK)
        megabytes = peak_megabytes()
    before, floor, after = map(statistics.median, samples.values())
    print(
        f"{connect.__name__} client: median {before:.0f} µs direct, {after:.0f} µs wrapped, "
        f"ratio {after / before:.2f} (through cat: {floor / before:.2f}); peak resident {megabytes:.1f} MB"
    )
    return after / before <= MAX_RATIO and megabytes < MAX_MEGABYTES


async def main(calls: int) -> int:
    met = await measure(official, calls)
    await measure(bare, calls)
    return 0 if met else 1


if __name__ == "__main__":
    sys.exit(asyncio.run(main(int(sys.argv[1]) if len(sys.argv) > 1 else 5000)))
