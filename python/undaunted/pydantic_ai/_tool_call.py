"""One call of a Pydantic AI tool, and what each exception that it may raise means."""

from __future__ import annotations

from dataclasses import replace
from math import inf
from typing import Any

from pydantic_ai import ApprovalRequired, CallDeferred, ModelRetry, RunContext, ToolDefinition, ToolFailed
from pydantic_ai.exceptions import RunCancelled, SkipToolExecution, UsageLimitExceeded
from pydantic_ai.messages import ModelResponse
from pydantic_ai.toolsets import AbstractToolset, FunctionToolset, ToolsetTool, WrapperToolset

from undaunted._agent.hidden import reveal, unsettled_by
from undaunted._agent.tool_call import Candidate, NotRun, Raised
from undaunted._agent.tools import delegated_scope
from undaunted._agent.writes import ToolUse, is_unique
from undaunted._native import Gate
from undaunted.pydantic_ai import _stored


class ToolCall:
    def __init__(self, arguments: dict[str, Any], context: RunContext[Any]) -> None:
        self._context = context
        self._unused: list[dict[str, Any]] = [arguments]
        # A tool may change its arguments, which must reach neither its next attempt nor `verify`.
        self._arguments: dict[str, Any] = _copied(arguments)
        self.conversation = delegated_scope.get() or f"pydantic-ai conversation {context.conversation_id}"

    def served_by(
        self,
        name: str,
        toolset: AbstractToolset[Any],
        tool: ToolsetTool[Any],
        gate: Gate,
        *,
        is_fallback: bool = False,
        is_write: bool = False,
    ) -> Candidate:
        # The agent would stop waiting for a write and forget it, so that `verify` could deny one that is still running.
        if timeout := _own_timeout(tool) if is_write else None:
            tool = replace(tool, tool_def=replace(tool.tool_def, timeout=inf))

        async def run() -> Any:
            arguments, context = self._unused.pop() if self._unused else _copied(self._arguments), self._context
            if is_fallback:
                context = replace(context, tool_name=name)
            try:
                return await toolset.call_tool(name, arguments, context, tool)
            except ApprovalRequired as question:
                return NotRun(Raised(question))
            except CallDeferred as deferral:
                return NotRun(Raised(deferral)) if deferral.kind == "question" else Raised(deferral)
            except (ModelRetry, ToolFailed) as error:
                return _meaning(error, tool.tool_def)
            except (RunCancelled, SkipToolExecution, UsageLimitExceeded) as ending:
                return Raised(ending)

        definition = tool.tool_def
        return Candidate(
            name,
            gate,
            annotations_of(definition),
            run,
            lambda: self._use(name, definition),
            _stored.encode,
            _stored.decode,
            timeout,
        )

    def _use(self, name: str, definition: ToolDefinition) -> ToolUse:
        context, call_id, response = self._context, self._context.tool_call_id, self._response()
        made_at = None if response is None else response.timestamp.timestamp()
        if not (call_id and is_unique(call_id)):
            # The time is only a last resort, since a history that comes back from a browser may have lost it.
            call_id = None if made_at is None else f"{made_at} {call_id}"
        return ToolUse(
            name=name,
            arguments=self._arguments,
            schema=lambda: self._parameters(definition),
            conversation=self.conversation,
            call_id=call_id,
            made_at=made_at,
            labels={"thread": context.conversation_id, "run": context.run_id, "tool_call": context.tool_call_id},
            context={"ctx": context, "context": context, "deps": context.deps},
        )

    def _parameters(self, definition: ToolDefinition) -> dict[str, Any]:
        """A function with one parameter, which is an object, shows the model that object's fields in its place."""
        shown: dict[str, Any] = definition.parameters_json_schema.get("properties", {})
        is_one_object = len(self._arguments) == 1 and not _is_from_mcp(definition) and self._arguments.keys() - shown
        return {name: {} for name in self._arguments} if is_one_object else shown

    def _response(self) -> ModelResponse | None:
        """The response in which the model made this call."""
        responses = (message for message in reversed(self._context.messages) if isinstance(message, ModelResponse))
        call_id = self._context.tool_call_id
        return next((it for it in responses if any(call.tool_call_id == call_id for call in it.tool_calls)), None)


def _meaning(error: ModelRetry | ToolFailed, definition: ToolDefinition) -> Raised | NotRun:
    """Raises it as a failure if one lies behind it, as when a tool's own `timeout` passes or an MCP server hangs up."""
    if failure := unsettled_by(error):
        reveal(error, failure, Raised(error))
    # An MCP server's error comes as a `ModelRetry` too, but does not say that the tool did nothing.
    return Raised(error) if _is_from_mcp(definition) or isinstance(error, ToolFailed) else NotRun(Raised(error))


def _is_from_mcp(definition: ToolDefinition) -> bool:
    return {"meta", "annotations"} <= (definition.metadata or {}).keys()


def _own_timeout(tool: ToolsetTool[Any]) -> float | None:
    """That of a function tool, or else of its toolset or agent."""
    own = tool.tool_def.timeout
    while source := getattr(tool, "source_tool", None):
        tool = source
    toolset = tool.toolset
    while isinstance(toolset, WrapperToolset):
        toolset = toolset.wrapped
    return (own or toolset.timeout) if isinstance(toolset, FunctionToolset) else None


def annotations_of(definition: ToolDefinition) -> dict[str, Any]:
    hints = definition.annotations
    if hints is None:
        return {}
    return {"readOnlyHint": hints.read_only, "idempotentHint": hints.idempotent, "destructiveHint": hints.destructive}


def _copied(value: Any) -> Any:
    """Only plain containers are copied, since a hook may have put a live object among the arguments."""
    if type(value) is dict:
        return {name: _copied(item) for name, item in value.items()}
    return list(map(_copied, value)) if type(value) is list else value
