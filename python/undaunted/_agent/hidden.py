"""Errors that a framework turns into a tool's result. A lost reply must not pass for an answer that way."""

from __future__ import annotations

import re
from typing import Any, NoReturn

from undaunted._classify import classify
from undaunted._classify.lineage import antecedents, attribute, look_up
from undaunted._driver.failing import in_doubt
from undaunted._failure import Failure, classified

_RESULT = "_undaunted_result"

_LOST = Failure("network", reason="no answer came from the MCP server")
_TIMED_OUT = Failure("timeout", reason="no answer came in time")
_MCP_CLASSES = {"mcp.ConnectionClosedError": _LOST, "mcp.RequestTimeoutError": _TIMED_OUT}
_MCP_ERRORS = {"mcp.MCPError": True, "mcp.McpError": True}
# The client makes these up, under codes that would otherwise mean that the server turned the request down.
_MCP_NO_ANSWER = re.compile(r"Connection closed|Failed to parse (JSON|SSE)|Unexpected content type|server answered a")
# The last is also what the client makes of any HTTP error status, and 0 is an exception in the server.
_MCP_SERVER_FAULTS = (0, -32000, -32603)
_SAYS_TIMED_OUT = re.compile(r"\btimed out\b|\bdeadline exceeded\b|\bTimeout of \S+ exceeded\b", re.IGNORECASE)


def unsettled_by(error: BaseException) -> Failure | None:
    """The failure behind an error that a framework caught, if another try might fare better or a write is in doubt.

    A tool's own "no such order" has none, and stays its answer.
    """
    if in_doubt(error):
        return classify(error)
    for cause in antecedents(error):
        failure = mcp_failure(cause) or classify(cause)
        if failure.kind != "other":
            return failure if failure.action == "retry" else None
    return timeout_in(str(error))


def timeout_in(text: str) -> Failure | None:
    return _TIMED_OUT if _SAYS_TIMED_OUT.search(text) else None


def is_mcp_error(error: BaseException) -> bool:
    return bool(look_up(error, _MCP_ERRORS))


def mcp_failure(error: BaseException) -> Failure | None:
    """What an MCP client's error means, unless it is the server's considered answer."""
    if not is_mcp_error(error):
        return None
    code = attribute(attribute(error, "error"), "code")
    if failure := look_up(error, _MCP_CLASSES):
        return failure
    if code in (-32001, 408):
        return _TIMED_OUT
    if _MCP_NO_ANSWER.match(str(error)):
        return _LOST
    return Failure("server_error", reason="the MCP server failed") if code in _MCP_SERVER_FAULTS else None


def reveal(error: BaseException, failure: Failure, result: Any) -> NoReturn:
    """Raises the error that was hidden in `result`."""
    hide(error, result)
    raise classified(error, failure)


def hide(error: BaseException, result: Any) -> None:
    """Notes the result that a framework would make of this error, for when the call fails with it."""
    vars(error)[_RESULT] = result


def hidden_in(error: BaseException) -> Any:
    """The result that a framework had made of this error, or `None`."""
    return vars(error).get(_RESULT)
