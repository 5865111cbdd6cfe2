"""One call of an ADK tool, on its way through the engine."""

from __future__ import annotations

import copy
import json
import re
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from google.adk.tools.agent_tool import AgentTool
from google.adk.tools.base_tool import BaseTool
from google.adk.tools.tool_context import ToolContext
from pydantic_core import to_json

from undaunted import ErrorMessage, Failure
from undaunted._agent.targets import gate_of
from undaunted._agent.tools import NOT_RUN, MissingArgument, Paused, ToolRules, delegated_scope, running
from undaunted._driver import Attempt, Call, Hooks, Target, Write
from undaunted.adk._threads import off_the_loop

# Marks the results that we stored, as against what a person gave to `undaunted resolve`.
_OURS = "adk "
# ADK's MCP tools catch a broken connection, and return it as if the tool had answered.
_MCP_CAUGHT = "Unexpected error during MCP tool execution"
_MCP_ERROR = "MCP tool execution failed"
# What ADK returns in place of calling a function with bad arguments.
_BAD_ARGUMENTS = re.compile(r"Invoking `[^`]+\(\)` failed (as the following mandatory|due to argument validation)")


class ToolRunner:
    """Stands in for a tool's `run_async`."""

    def __init__(self, tools: list[BaseTool], toolset: object, rules: ToolRules, hooks: Hooks) -> None:
        self._name = tools[0].name
        self._safe = rules.is_safe(self._name, _annotations(tools[0]))
        # Whose gate each has. A toolset makes its tools anew for each invocation, as each agent does a function's.
        self._owners: list[object] = [getattr(tool, "func", tool) for tool in tools]
        self._owners[0] = toolset or self._owners[0]
        self._tools = [off_the_loop(tool) for tool in tools] if rules.policy.timeout else tools
        self._rules = rules
        self._hooks = rules.warning(hooks)

    async def run(self, *, args: dict[str, Any], tool_context: ToolContext) -> Any:
        declined: list[Any] = []

        async def send(attempt: Attempt) -> Any:
            if declined:
                # A person's "no" holds for the fallbacks too.
                return declined[0]
            tool = self._tools[attempt.target_index]
            # An `AgentTool` makes a session for each call. Any other tool that runs an agent chooses its own.
            with running(attempt, _scope(tool_context) if isinstance(tool, AgentTool) else None):
                result = await tool.run_async(args=copy.deepcopy(args), tool_context=tool_context)
            actions = tool_context.actions
            if tool_context.function_call_id in {
                *actions.requested_tool_confirmations,
                *actions.requested_auth_configs,
            }:
                raise Paused(result)
            _raise_if_caught(tool, result)
            confirmation = tool_context.tool_confirmation
            # Any other answer may tell of something that the tool did instead.
            if confirmation and not confirmation.confirmed and _error_in(result):
                declined.append(result)
            return result

        def not_run(result: object) -> Failure | None:
            return NOT_RUN if declined or _BAD_ARGUMENTS.match(_error_in(result)) else None

        pairs = zip(self._tools, self._owners, strict=True)
        targets = [Target(tool.name, gate_of(owner, tool.name)) for tool, owner in pairs]
        plan = self._rules.plan(self._name, targets, safe=self._safe)
        try:
            if self._safe:
                call = Call(plan, self._hooks)
            else:
                call = Call(plan, replace(self._hooks, inspect=not_run), self._write(args, tool_context))
            result = await call.arun(send)
        except Paused as paused:
            return paused.outcome
        except MissingArgument as missing:
            return {"error": str(missing)}
        return {"error": str(result)} if isinstance(result, ErrorMessage) else result

    def _write(self, args: dict[str, Any], context: ToolContext) -> Write:
        # What the tool put in the session's state is part of its result.
        def encode(result: Any) -> str:
            return _OURS + to_json([result, context.actions.state_delta], fallback=str, bytes_mode="base64").decode()

        def decode(stored: str) -> Any:
            if not stored.startswith(_OURS):
                return stored
            result, state = json.loads(stored.removeprefix(_OURS))
            context.state.update(state)
            return result

        scope, call_id = _scope(context), _call_id(context)
        return self._rules.write(self._name, args, scope=scope, call_id=call_id, encode=encode, decode=decode)


def _scope(context: ToolContext) -> str:
    session = context.session
    return delegated_scope.get() or json.dumps(["adk session", session.app_name, session.user_id, session.id])


def _call_id(context: ToolContext) -> str | None:
    """The event and the function call together, since some providers number their calls anew in each message."""
    call_id = context.function_call_id
    for event in reversed(context.session.events):
        if any(call.id == call_id for call in event.get_function_calls()):
            return f"{event.id} {call_id}"
    return call_id


def _annotations(tool: BaseTool) -> Mapping[str, Any]:
    annotations = getattr(getattr(tool, "raw_mcp_tool", None), "annotations", None)
    return annotations.model_dump() if annotations else {}


def _error_in(result: object) -> str:
    error = result.get("error") if isinstance(result, dict) else None
    return error if isinstance(error, str) else ""


def _raise_if_caught(tool: BaseTool, result: object) -> None:
    error = _error_in(result) if hasattr(tool, "raw_mcp_tool") else ""
    if error.startswith(_MCP_ERROR) and "timed out" in error.lower():
        raise TimeoutError(error)
    if error.startswith((_MCP_CAUGHT, f"{_MCP_ERROR}: Connection closed")):
        raise ConnectionError(error)
