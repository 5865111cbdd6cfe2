"""Finds the error behind a result, where one of ADK's own tools has caught it and answered in its place."""

from __future__ import annotations

import re
from collections.abc import Awaitable, Callable
from dataclasses import replace
from typing import Any

from google.adk.tools.base_tool import BaseTool
from google.adk.tools.function_tool import FunctionTool
from google.adk.tools.tool_context import ToolContext

from undaunted import Failure, classify
from undaunted._agent.hidden import mcp_failure, reveal, timeout_in, unsettled_by
from undaunted.adk._private import guarded_method
from undaunted.adk._twins import twin

_MCP_CAUGHT = "Unexpected error during MCP tool execution"
_NO_SESSION = "Failed to create MCP session"
_NOT_SENT = Failure("network", delivery="not_sent", circumstance="not_applied", reason="no connection could be made")
_BROKEN = Failure("network", reason="the connection broke")

# OpenAPI tools, and the Google API, API Hub and integration tools that are built on them.
_REST = re.compile(r"Tool \S+ execution failed\..*? Execution Error: (.*)", re.DOTALL)
_REST_STATUS = re.compile(r"Status Code: (\d{3}), (.*)", re.DOTALL)
_REST_UNSENT = re.compile(r"Request timed out \((Connect|Pool)Timeout\)")
# The rest give only `str(error)` or `repr(error)`, and Google's clients begin that with the status.
_STATUS = re.compile(r"(?:^|: )([45]\d\d) (.*)", re.DOTALL)
_OUTAGE = re.compile(
    r"Connection(Error| aborted| reset)|RemoteDisconnected|ServiceUnavailable|InternalServerError|DeadlineExceeded"
    r"|GatewayTimeout|TimeoutError"
)
_SUBAGENT_FAILED = "Error running sub-agent: "
# The dict that one of these returns is what a server, an agent or a workflow answered.
_PASSES_ON_ANSWERS = re.compile(r"\.(openapi|google_api|application_integration|mcp|agent|_node)_tool\b")


class CaughtError(Exception):
    """An error of which ADK has kept only the text."""

    def __init__(self, text: str, status_code: int | None = None, body: str = "") -> None:
        super().__init__(text)
        self.status_code = status_code
        self.body = body


async def run_revealing(tool: BaseTool, args: dict[str, Any], context: ToolContext) -> Any:
    """Runs the tool, and raises a failure that it would have returned as its result."""
    caught: list[Exception] = []
    result = await _overhearing(tool, caught).run_async(args=args, tool_context=context)
    if found := _in_exception(caught[-1], result) if caught else _in_text(tool, result):
        reveal(*found, result)
    return result


def error_in(result: object) -> str:
    error = result.get("error") if isinstance(result, dict) else None
    return error if isinstance(error, str) else ""


def _overhearing(tool: BaseTool, caught: list[Exception]) -> BaseTool:
    name = guarded_method(tool)
    if name is None:
        return tool
    method: Callable[..., Awaitable[Any]] = getattr(tool, name)

    async def overheard(*args: Any, **kwargs: Any) -> Any:
        try:
            return await method(*args, **kwargs)
        except Exception as error:
            caught.append(error)
            raise

    return twin(tool, **{name: overheard})


def _in_exception(error: Exception, result: object) -> tuple[Exception, Failure] | None:
    if isinstance(error, ConnectionError) and str(error).startswith(_NO_SESSION):
        return error, _NOT_SENT
    failure = mcp_failure(error) or unsettled_by(error)
    # Whatever else an MCP client raises, it was not the server's answer.
    if failure is None and error_in(result).startswith(_MCP_CAUGHT):
        failure = _BROKEN
    return (error, failure) if failure else None


def _in_text(tool: BaseTool, result: object) -> tuple[Exception, Failure] | None:
    module = _implementer(tool)
    if not module.startswith("google.adk."):
        # What the user's own function or class returns is its answer, whatever it looks like.
        return None
    if rest := _REST.match(error_in(result)):
        return _in_rest_error(rest[1])
    if isinstance(result, str) and result.startswith(_SUBAGENT_FAILED):
        return _in_message(result)
    if not isinstance(result, dict) or _PASSES_ON_ANSWERS.search(module):
        return None
    details = result.get("error_details") or result.get("error_message") or result.get("error")
    return _in_message(details) if isinstance(details, str) else None


def _in_rest_error(text: str) -> tuple[Exception, Failure] | None:
    if _REST_UNSENT.match(text):
        return CaughtError(text), _NOT_SENT
    status = _REST_STATUS.match(text)
    found = _in_status(text, status) if status else _in_message(text)
    # Such a tool makes one request, so a refusal shows that nothing happened.
    is_refused = found is not None and found[1].delivery == "refused"
    return (found[0], replace(found[1], circumstance="not_applied")) if found and is_refused else found


def _in_message(text: str) -> tuple[Exception, Failure] | None:
    if status := _STATUS.search(text):
        return _in_status(text, status)
    failure = timeout_in(text) or (_BROKEN if _OUTAGE.search(text) else None)
    return (CaughtError(text), failure) if failure else None


def _in_status(text: str, status: re.Match[str]) -> tuple[Exception, Failure] | None:
    error = CaughtError(text, int(status[1]), status[2])
    failure = classify(error)
    return (error, failure) if failure.action == "retry" else None


def _implementer(tool: BaseTool) -> str:
    """The module of the code that does the tool's work."""
    if isinstance(tool, FunctionTool):
        return str(getattr(tool.func, "__module__", ""))
    return next(kind for kind in type(tool).__mro__ if "run_async" in vars(kind)).__module__
