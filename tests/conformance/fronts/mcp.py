"""`undaunted mcp` in front of a Streamable HTTP server, each of whose tools is one of the row's targets."""

import json

from fronts.base import Front, Lines, Result, configure


class Mcp(Front):
    title = "MCP"
    calls = frozenset({"tool", "write"})
    options = frozenset({"rules", "name", "streamless"})

    def open(self):
        row, (primary, *fallbacks) = self.row, self.targets
        self.name = row.options.get("name", primary.name)
        primary.tools[self.name] = primary
        tools = {name: {"safe": row.call == "tool"} for name in primary.tools}
        tools[self.name]["fallbacks"] = [target.name for target in fallbacks]
        configure(self.folder, mcp={"policy": row.policy, "tools": tools}, rules=row.options.get("rules", []))
        self.lines = Lines(self.start(self.undaunted, "mcp", "--store", self.store, "--url", f"{primary.url}/mcp"))
        client = {"name": "table", "version": "1"}
        self.ask("initialize", protocolVersion="2025-06-18", capabilities={}, clientInfo=client)
        self.lines.tell(jsonrpc="2.0", method="notifications/initialized")

    def ask(self, method, **params):
        return self.lines.ask(jsonrpc="2.0", method=method, params=params)

    def call(self, amount):
        reply = self.ask("tools/call", name=self.name, arguments={"amount": amount})
        if "error" in reply or reply["result"].get("isError"):
            return Result.failure(json.dumps(reply))
        return Result("answer", reply["result"]["content"][0]["text"])
