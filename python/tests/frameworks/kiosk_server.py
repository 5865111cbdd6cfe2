"""An MCP server on stdio. It notes each charge in the file that it is given, and dies before answering one of 13."""

import os
import sys

from mcp.server.mcpserver import MCPServer
from mcp_types import ToolAnnotations

server = MCPServer("kiosk", log_level="CRITICAL")


@server.tool(annotations=ToolAnnotations(read_only_hint=True))
def stock(item: str) -> str:
    if item == "unicorn":
        raise LookupError("no such item")
    return f"3 of {item}"


@server.tool()
def charge(cents: int) -> str:
    with open(sys.argv[1], "a") as charges:
        print(cents, file=charges)
    if cents == 13:
        os._exit(1)
    return f"charged {cents}"


server.run()
