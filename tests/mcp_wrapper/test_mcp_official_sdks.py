"""The official Python client, through the wrapper, against real servers."""

import asyncio
import os
import shutil
import signal
import socket
import subprocess
import sys
from pathlib import Path

import mcp_types as types
import pytest
from mcp import Client, StdioServerParameters

HERE = Path(__file__).parent


class Command:
    """A server over stdio, which notes the id of each of its lives."""

    def __init__(self, directory, *words):
        self.pid_file = directory / "pid"
        self.direct = StdioServerParameters(command=str(words[0]), args=[str(word) for word in words[1:]])
        self.flags = ["--", "sh", "-c", 'echo $$ >"$0"; exec "$@"', str(self.pid_file), *map(str, words)]

    def kill(self):
        os.kill(int(self.pid_file.read_text()), signal.SIGKILL)


class Remote:
    """A server over HTTP, which comes back on the same socket when it is killed."""

    def __init__(self, listener, *words):
        self.words, self.descriptor = words, listener.fileno()
        self.direct = f"http://127.0.0.1:{listener.getsockname()[1]}/mcp"
        self.flags = ["--url", self.direct]
        self.start()

    def start(self):
        self.process = subprocess.Popen([*self.words, str(self.descriptor)], pass_fds=[self.descriptor])

    def stop(self):
        self.process.kill()
        self.process.wait()

    def kill(self):
        self.stop()
        self.start()


def reference(name, directory, *arguments):
    if not shutil.which("npm"):
        pytest.skip("npm is not installed")
    program = HERE / "node_modules/.bin" / f"mcp-server-{name}"
    assert program.exists(), "run `npm ci --prefix tests/mcp_wrapper --ignore-scripts` first"
    return Command(directory, program, *arguments)


@pytest.fixture
def wrapped(undaunted, tmp_path):
    def parameters(server):
        arguments = ["mcp", "--store", str(tmp_path / "ledger.db"), *server.flags]
        return StdioServerParameters(command=undaunted, args=arguments, cwd=tmp_path)

    return parameters


@pytest.fixture(params=["stdio", "http"])
def shop(request, tmp_path):
    words = [sys.executable, HERE / "shop_server.py", tmp_path]
    if request.param == "stdio":
        yield Command(tmp_path, *words)
        return
    with socket.create_server(("127.0.0.1", 0)) as listener:
        remote = Remote(listener, *words)
        yield remote
        remote.stop()


async def sample(context, params):
    return types.CreateMessageResult(role="assistant", content=types.TextContent(text="sampled"), model="none")


async def elicit(context, params):
    return types.ElicitResult(action="accept", content={"name": "Ada", "approver": "Ada"})


async def transcript(server, calls, *others, mode="auto"):
    """All that a client learns from a server."""
    async with Client(server, sampling_callback=sample, elicitation_callback=elicit, mode=mode) as client:
        results = [await client.call_tool(name, arguments) for name, arguments in calls]
        results += [await client.list_tools(), client.server_capabilities, *[await ask(client) for ask in others]]
        return client.protocol_version, [result.model_dump() for result in results]


def kill_at_first_progress(server, before=lambda: None):
    told = []

    async def on_progress(progress, total, message):
        told.append(progress)
        if len(told) == 1:
            before()
            server.kill()

    return on_progress, told


async def test_server_everything_gives_the_same_results_as_it_does_directly(wrapped, tmp_path):
    server = reference("everything", tmp_path)
    calls = [
        ("echo", {"message": "héllo \u2028 🌍"}),
        ("get-sum", {"a": 1.5, "b": 2}),
        ("get-sum", {"a": "wrong"}),
        ("no-such-tool", {}),
        ("get-tiny-image", {}),
        ("get-structured-content", {"location": "Chicago"}),
        ("get-resource-links", {"count": 2}),
        ("trigger-long-running-operation", {"duration": 0.1, "steps": 2}),
        ("trigger-sampling-request", {"prompt": "hi"}),
        ("trigger-elicitation-request", {}),
    ]
    others = [
        lambda client: client.list_prompts(),
        lambda client: client.get_prompt("simple-prompt"),
        lambda client: client.list_resources(),
        lambda client: client.read_resource("demo://resource/static/document/features.md"),
    ]
    direct = await transcript(server.direct, calls, *others)
    assert await transcript(wrapped(server), calls, *others) == direct
    assert [result["is_error"] for result in direct[1][: len(calls)]].count(True) == 2


async def test_server_everything_killed_mid_call_still_answers(wrapped, tmp_path):
    server = reference("everything", tmp_path)
    on_progress, told = kill_at_first_progress(server)
    async with Client(wrapped(server)) as client:
        arguments = {"duration": 3, "steps": 30}
        result = await client.call_tool("trigger-long-running-operation", arguments, progress_callback=on_progress)
        assert "completed" in result.content[0].text and "restarted" in result.content[-1].text
        assert told == sorted(set(told)) and told[-1] > 30
        assert [part.text for part in (await client.call_tool("echo", {"message": "hi"})).content] == ["Echo: hi"]


async def test_server_filesystem_gives_the_same_results_as_it_does_directly(wrapped, tmp_path):
    files = tmp_path / "files"
    files.mkdir()
    server, note = reference("filesystem", tmp_path, files), str(files / "note.txt")
    calls = [
        ("write_file", {"path": note, "content": "one\r\ntwo é\n" * 20_000}),
        ("read_text_file", {"path": note}),
        ("move_file", {"source": note, "destination": note + ".old"}),
        ("read_text_file", {"path": note}),
        ("move_file", {"source": note + ".old", "destination": note}),
        ("list_directory", {"path": str(files)}),
    ]
    direct = await transcript(server.direct, calls)
    assert await transcript(wrapped(server), calls) == direct
    assert [result["is_error"] for result in direct[1][: len(calls)]] == [False, False, False, True, False, False]


async def test_server_filesystem_killed_mid_call_still_answers(wrapped, tmp_path):
    server, note = reference("filesystem", tmp_path, tmp_path), tmp_path / "note.txt"
    os.mkfifo(note)
    async with Client(wrapped(server)) as client:
        reading = asyncio.create_task(client.call_tool("read_text_file", {"path": str(note)}))
        # A named pipe opens for writing only once the server has opened it to read.
        with await asyncio.to_thread(note.open, "w"):
            note.unlink()
            note.write_text("hello")
            server.kill()
            assert (await reading).content[0].text == "hello"
        assert not (await client.call_tool("write_file", {"path": str(note), "content": "bye"})).is_error
    assert note.read_text() == "bye"


async def test_server_filesystem_has_the_clients_roots_for_the_first_call_after_a_restart(wrapped, tmp_path):
    server, note = reference("filesystem", tmp_path), tmp_path / "note.txt"
    note.write_text("hello")

    async def list_roots(context):
        return types.ListRootsResult(roots=[types.Root(uri=tmp_path.as_uri())])

    async with Client(wrapped(server), list_roots_callback=list_roots) as client:
        # In its first life, nothing tells a client when the server has taken up the roots.
        while (await client.call_tool("read_text_file", {"path": str(note)})).is_error:
            pass
        for _ in range(2):
            server.kill()
            assert (await client.call_tool("read_text_file", {"path": str(note)})).content[0].text == "hello"


@pytest.mark.parametrize(("mode", "revision"), [("auto", "2026-07-28"), ("legacy", "2025-11-25")])
@pytest.mark.slow
async def test_each_era_gives_the_same_results_as_it_does_directly(wrapped, shop, mode, revision):
    calls = [("stock", {"region": " Zürich"}), ("charge", {"order": 1}), ("refund", {"order": 1})]
    others = [lambda client: client.read_resource("shop://prices")]
    direct = await transcript(shop.direct, calls, *others, mode=mode)
    assert await transcript(wrapped(shop), calls, *others, mode=mode) == direct
    assert (direct[0], direct[1][2]["content"][0]["text"]) == (revision, "Ada refunded 1")


@pytest.mark.parametrize("mode", ["auto", pytest.param("legacy", marks=pytest.mark.slow)])
async def test_killed_mid_call_a_read_is_replayed_and_a_write_happens_once(wrapped, shop, tmp_path, mode):
    stall = tmp_path / "stall"
    async with Client(wrapped(shop), mode=mode) as client:

        async def call_and_kill(name, arguments):
            stall.touch()
            on_progress, _ = kill_at_first_progress(shop, before=stall.unlink)
            return await client.call_tool(name, arguments, progress_callback=on_progress)

        assert (await call_and_kill("stock", {"region": "Kent"})).content[0].text == "3 in Kent"
        for result in [await call_and_kill("charge", {"order": 1}), await client.call_tool("charge", {"order": 1})]:
            assert result.is_error and "outcome unknown" in result.content[0].text
        assert (await client.call_tool("charge", {"order": 2})).content[0].text == "charged 2"
    assert (tmp_path / "charges").read_text().split() == ["1", "2"]


@pytest.mark.slow
async def test_a_subscription_outlives_the_server(wrapped, shop):
    async with Client(wrapped(shop)) as client, client.listen(resource_subscriptions=["shop://prices"]) as events:
        shop.kill()
        event = asyncio.ensure_future(anext(aiter(events)))
        # Nothing tells the client when its subscription is back.
        while not event.done():
            await client.call_tool("touch")
        assert event.result().uri == "shop://prices"
