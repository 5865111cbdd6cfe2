"""An MCP server that notes each tool call in the file `calls`, and crashes at each tool's first."""

import json
import sys
from pathlib import Path

TOOLS = [{"name": name, "inputSchema": {"type": "object"}} for name in ("search_issues", "file_issue")]
RESULTS = {
    "initialize": {"protocolVersion": "2025-06-18", "capabilities": {"tools": {}}},
    "tools/list": {"tools": TOOLS},
    "tools/call": {"content": [{"type": "text", "text": "done"}]},
}

for request in map(json.loads, sys.stdin):
    if request["method"] == "tools/call":
        with Path("calls").open("a") as calls:
            print(request["params"]["name"], file=calls)
        if Path("calls").read_text().split().count(request["params"]["name"]) == 1:
            sys.exit(1)
    if "id" in request:
        result = RESULTS.get(request["method"], {})
        print(json.dumps({"jsonrpc": "2.0", "id": request["id"], "result": result}), flush=True)
