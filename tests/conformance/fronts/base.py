"""What the table needs of a front."""

import asyncio
import contextlib
import itertools
import json
import subprocess
import threading
import traceback
from concurrent.futures import Future
from dataclasses import dataclass
from pathlib import Path

import wires

ROOT = Path(__file__).parents[3]


@dataclass
class Result:
    outcome: str
    text: str
    """The answer, or all that the caller can read of the error."""
    shown: str = ""
    """What the caller had seen of a stream."""

    @classmethod
    def failure(cls, text, shown=""):
        return cls("unknown" if "outcome unknown" in text.lower().replace("_", " ") else "error", text, shown)

    @classmethod
    def raised(cls, error, shown=""):
        # Not its cause or context, which may be a fallback's error: this is to show which one leads.
        return cls.failure("".join(traceback.format_exception_only(error)), shown)


class Front(contextlib.ExitStack):
    """Set up by `open`, after which `call` may be used from any thread."""

    title: str
    calls: set
    options: set
    wire = staticmethod(wires.chat)

    def __init__(self, row, targets, folder, undaunted):
        super().__init__()
        self.row, self.targets, self.folder, self.undaunted = row, targets, folder, undaunted
        self.store = str(folder / "ledger.db")

    @classmethod
    def supports(cls, row):
        words = {reply for reply in row.replies() if isinstance(reply, str)}
        return row.call in cls.calls and set(row.options) <= cls.options | {"distinct"} and words <= cls.vocabulary()

    @classmethod
    def vocabulary(cls):
        return wires.vocabulary(cls.wire)

    def open(self):
        raise NotImplementedError

    def call(self, amount):
        """Makes one call. Writes of the same `amount` are the same write."""
        raise NotImplementedError

    def log(self):
        """What a process of its own has logged."""
        path = self.folder / "log"
        return path.read_text() if path.exists() else ""

    def start(self, *command):
        log = self.enter_context(open(self.folder / "log", "w"))  # noqa: SIM115
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": log}
        process = self.enter_context(subprocess.Popen(command, cwd=self.folder, text=True, **pipes))
        self.callback(process.kill)
        return process

    def event_loop(self):
        """A function that runs a coroutine on one loop, which lasts as long as the front."""
        loop = asyncio.new_event_loop()
        thread = threading.Thread(target=loop.run_forever, daemon=True)
        thread.start()

        async def cancel_the_rest():
            tasks = asyncio.all_tasks() - {asyncio.current_task()}
            for task in tasks:
                task.cancel()
            await asyncio.gather(*tasks, return_exceptions=True)

        def run(coroutine):
            return asyncio.run_coroutine_threadsafe(coroutine, loop).result()

        self.callback(loop.close)
        self.callback(thread.join)
        self.callback(loop.call_soon_threadsafe, loop.stop)
        self.callback(lambda: run(cancel_the_rest()))
        return run


class Lines:
    """Requests and replies, as lines of JSON with ids, over a process's standard streams."""

    def __init__(self, process):
        self._process, self._ids, self._waiting, self._lock = process, itertools.count(1), {}, threading.Lock()
        threading.Thread(target=self._read, daemon=True).start()

    def tell(self, **message):
        with self._lock:
            print(json.dumps(message), file=self._process.stdin, flush=True)

    def ask(self, **message):
        number = next(self._ids)
        reply = self._waiting[number] = Future()
        self.tell(id=number, **message)
        return reply.result()

    def _read(self):
        with contextlib.suppress(ValueError):
            for reply in map(json.loads, self._process.stdout):
                if "id" in reply:
                    self._waiting.pop(reply["id"]).set_result(reply)
        for reply in self._waiting.values():
            reply.set_exception(EOFError("the process ended without answering"))


def toml(value):
    """A value as inline TOML, whose scalars are written as JSON's are."""
    if isinstance(value, dict):
        return "{ " + ", ".join(f"{json.dumps(key)} = {toml(item)}" for key, item in value.items()) + " }"
    return f"[{', '.join(map(toml, value))}]" if isinstance(value, list) else json.dumps(value)


def configure(folder, **tables):
    (folder / "undaunted.toml").write_text("".join(f"{key} = {toml(value)}\n" for key, value in tables.items()))
