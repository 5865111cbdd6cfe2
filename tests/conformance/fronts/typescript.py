"""The npm package, in the program node/test/conformance.mjs. One process serves all the rows, one at a time."""

import atexit
import functools
import subprocess

from fronts.base import ROOT, Front, Lines, Result, configure
from fronts.python import UNSEEN


@functools.cache
def node():
    command = ["node", "--no-warnings", ROOT / "node/test/conformance.mjs"]
    process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)
    atexit.register(process.kill)
    return Lines(process)


class NodeFront(Front):
    def open(self):
        row, urls = self.row, [target.url for target in self.targets]
        setup = {"call": row.call, "policy": row.policy, "urls": urls, "folder": str(self.folder), **row.options}
        setup["cuts"] = "cut" in row.replies()
        reply = node().ask(open=type(self).__name__, setup=setup)
        assert "error" not in reply, reply["error"]

    def call(self, amount):
        reply = node().ask(amount=amount)
        return Result.failure(reply["error"], reply["shown"]) if "error" in reply else Result("answer", reply["value"])

    def log(self):
        return node().ask(log=True)["value"]


class TypeScript(NodeFront):
    """`resilient` around functions that call an ordinary API, or a model through its SDK."""

    title = "TypeScript"
    calls = frozenset({"model", "tool", "write"})
    options = frozenset({"retry_on", "rules", "key", "verify", "deduplicated", "name", "streamless"})

    @classmethod
    def vocabulary(cls):
        return super().vocabulary() - UNSEEN


class Fetch(NodeFront):
    """`createFetch` under the OpenAI SDK with its own retries on, or called as it is."""

    title = "`createFetch`"
    calls = frozenset({"model", "stream", "tool", "write"})
    options = frozenset({"hold", "rules", "key", "deduplicated"})

    def open(self):
        if "deduplicated" in self.row.options:
            targets = [{"url": target.url} for target in self.targets]
            configure(self.folder, routes={"row": {"dialect": "http", "targets": targets, "deduplicates": True}})
        super().open()


class AiSdk(NodeFront):
    """`resilientTools` in an agent of the Vercel AI SDK, whose model is a fake."""

    title = "AI SDK tools"
    calls = frozenset({"tool", "write"})
    options = frozenset({"retry_on", "rules", "key", "verify", "deduplicated"})
