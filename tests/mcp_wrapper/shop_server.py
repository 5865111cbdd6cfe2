"""A server on the official SDK, which speaks every revision: over stdio, or over HTTP on an inherited socket.

Usage: shop_server.py DIRECTORY [SOCKET_FD]. While DIRECTORY/stall exists, the slow tools report progress and then hang.
"""

import socket
import sys
from pathlib import Path
from typing import Annotated

import anyio
import uvicorn
from mcp.server.mcpserver import Context, Elicit, MCPServer, Resolve
from mcp_types import ToolAnnotations
from pydantic import BaseModel, Field

directory = Path(sys.argv[1])
server = MCPServer("shop", log_level="WARNING")
READ_ONLY = ToolAnnotations(read_only_hint=True)


class Approval(BaseModel):
    approver: str


def ask() -> Elicit[Approval]:
    return Elicit("Who approves?", Approval)


async def stall(ctx: Context) -> None:
    if (directory / "stall").exists():
        await ctx.report_progress(1)
        await anyio.sleep_forever()


@server.tool(annotations=READ_ONLY)
async def stock(region: Annotated[str, Field(json_schema_extra={"x-mcp-header": "Region"})], ctx: Context) -> str:
    await stall(ctx)
    return f"3 in {region}"


@server.tool()
async def charge(order: int, ctx: Context) -> str:
    with (directory / "charges").open("a") as charges:
        print(order, file=charges)
    await stall(ctx)
    return f"charged {order}"


@server.tool()
def refund(order: int, approval: Annotated[Approval, Resolve(ask)]) -> str:
    return f"{approval.approver} refunded {order}"


@server.tool(annotations=READ_ONLY)
async def touch(ctx: Context) -> str:
    await ctx.notify_resource_updated("shop://prices")
    return "touched"


@server.resource("shop://prices")
def prices() -> str:
    return "tea: 3"


if len(sys.argv) > 2:
    config = uvicorn.Config(server.streamable_http_app(), log_level="warning")
    uvicorn.Server(config).run(sockets=[socket.socket(fileno=int(sys.argv[2]))])
else:
    server.run()
