"""One call of a function tool. The SDK turns its exceptions into text, so we see them first and hand them on after."""

from __future__ import annotations

import copy
import json
import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import partial
from typing import Any

from agents import (
    AgentsException,
    FunctionTool,
    RunContextWrapper,
    SpanError,
    get_current_span,
)
from agents.agent_tool_state import get_agent_tool_state_scope, peek_agent_tool_run_result
from agents.tool import (
    invoke_function_tool,
    maybe_invoke_function_tool_failure_error_function,
    resolve_function_tool_failure_error_function,
    set_function_tool_failure_error_function,
)
from agents.tool_context import ToolContext

from undaunted import ErrorMessage, Failure, WriteRefused, classify
from undaunted._agent.context import setting
from undaunted._agent.hidden import hide, is_mcp_error, reveal, unsettled_by
from undaunted._agent.tool_call import Candidate, NotRun, Raised, ToolCaller
from undaunted._agent.writes import ToolUse, is_unique
from undaunted._driver.write import plain_result
from undaunted._native import Gate
from undaunted.openai_agents import _stored
from undaunted.openai_agents._conversation import Conversation, calling

_CAUSE = " The attempt ended with: "
# Marks an exception that the SDK was about to give to the tool's `failure_error_function`.
_CAUGHT = "_undaunted_caught"
# The SDK keeps only these words of an MCP transport's errors.
_NO_MCP_ANSWER = re.compile(
    r"Failed to call tool .*: (HTTP error (5..|408|429)|Connection (lost|timeout)|Request failed|tool execution was)"
)
_BAD_ARGUMENTS = re.compile(r"Invalid JSON input for tool|Failed to call tool .*: missing required parameters")
_LOST = Failure("network", reason="no answer came from the MCP server")


class ToolCall:
    def __init__(self, tool: FunctionTool, context: ToolContext[Any], arguments: str) -> None:
        self._tool, self._context, self._text = tool, context, arguments
        self._conversation = Conversation(name_of(tool), context)
        self._caught: Exception | None = None

    async def run(self, caller: ToolCaller[FunctionTool], tools: Sequence[tuple[FunctionTool, Gate]]) -> Any:
        arguments = None
        with suppress(ValueError):
            arguments = json.loads(self._text or "{}")
        if not isinstance(arguments, dict):
            # Only the tool knows whether it can use them.
            arguments = {"input": self._text}
        candidates, conversation = [self._candidate(*each, arguments) for each in tools], self._conversation
        with setting(calling, conversation):
            result = await caller.call(candidates, conversation.scope, on_doubt=conversation.remember)
        if isinstance(result, Raised):
            result = await self._handled(result.error)
        elif isinstance(result, ErrorMessage):
            result = await self._told(result)
        elif self._tool.output_json_schema is not None:
            return result
        return conversation.referenced(result) if isinstance(result, str) else result

    def _candidate(self, tool: FunctionTool, gate: Gate, arguments: dict[str, Any]) -> Candidate:
        context = self._context

        def use() -> ToolUse:
            return ToolUse(
                name=name_of(tool),
                arguments=arguments,
                schema=lambda: tool.params_json_schema.get("properties", {}),
                conversation=self._conversation.scope,
                call_id=context.tool_call_id if is_unique(context.tool_call_id) else None,
                made_at=None,
                may_have_waited=bool(self._tool.needs_approval),
                labels={
                    "thread": context.run_config and context.run_config.group_id,
                    "tool_call": context.tool_call_id,
                },
                context={"ctx": context, "tool_context": context, "context": context.context},
            )

        run, encode = partial(self._attempt, tool), partial(_stored.encode, tool)
        return Candidate(name_of(tool), gate, annotations_of(tool), run, use, encode, plain_result)

    async def _attempt(self, tool: FunctionTool) -> Any:
        try:
            result = await self._invoke(tool)
        except Exception as error:
            return self._meaning(error)
        return NotRun(result) if result is None and self._awaits_approval() else result

    async def _invoke(self, tool: FunctionTool) -> Any:
        def catch(_: RunContextWrapper[Any], error: Exception) -> Any:
            self._caught = error
            vars(error)[_CAUGHT] = True

        bare, context = set_function_tool_failure_error_function(copy.copy(tool), catch), self._context
        if not is_the_sdks(tool.on_invoke_tool):
            # It may be a method, whose changes to its tool the copy would take.
            bare.on_invoke_tool = tool.on_invoke_tool
        if tool is not self._tool:
            bare.timeout_behavior = "raise_exception"
            context = ToolContext.from_agent_context(
                context, context.tool_call_id, context.tool_call, tool_name=tool.name
            )
        elif is_the_sdks(tool.on_invoke_tool):
            return await bare.on_invoke_tool(context, self._text)
        else:
            # The runner is already timing it. What is left to do is to choose the context that it takes.
            bare.timeout_seconds = None
        return await invoke_function_tool(function_tool=bare, context=context, arguments=self._text)

    def _meaning(self, error: Exception) -> Raised | NotRun:
        """Raises it if it is a failure."""
        own_words = str(error) if isinstance(error, AgentsException) else ""
        if _BAD_ARGUMENTS.match(own_words):
            return NotRun(Raised(error))
        is_reported = isinstance(error, AgentsException) or is_mcp_error(error)
        if failure := (is_reported and unsettled_by(error)) or (_NO_MCP_ANSWER.match(own_words) and _LOST):
            reveal(error, failure, Raised(error))
        if is_reported and not own_words.startswith("Error invoking MCP tool"):
            # Such as a subagent's tripwire or limit of turns, or an MCP server's refusal.
            return Raised(error)
        is_handled = _CAUGHT in vars(error) and resolve_function_tool_failure_error_function(self._tool, self._context)
        if not isinstance(error, WriteRefused) and (is_handled or classify(error).kind != "other"):
            hide(error, Raised(error))
        raise error

    def _awaits_approval(self) -> bool:
        """Whether the tool is an agent that has stopped to ask. The runner calls it again once it has the answer."""
        call, scope = self._context.tool_call, get_agent_tool_state_scope(self._context)
        return bool(call and getattr(peek_agent_tool_run_result(call, scope_id=scope), "interruptions", None))

    async def _handled(self, error: Exception) -> str:
        """What the SDK makes of this exception."""
        message = await self._message_for(error, self._tool) if _CAUGHT in vars(error) else None
        if message is None:
            raise error
        return message

    async def _told(self, message: ErrorMessage) -> str:
        text = str(message)
        head, has_cause, _ = text.partition(_CAUSE)
        # An exception's text may hold secrets, so the tool's own words stand for it, as they would without us.
        if has_cause and self._caught and (own := await self._message_for(self._caught, self._tool)):
            text = f"{head}{_CAUSE}{own}"
        if self._tool.output_json_schema is not None:
            # The SDK excuses only a failure that its default handler has seen from matching the schema.
            await self._message_for(RuntimeError(text), set_function_tool_failure_error_function(copy.copy(self._tool)))
        if message.write_id:
            self._conversation.remember()
        return text

    async def _message_for(self, error: Exception, tool: FunctionTool) -> str | None:
        message = await maybe_invoke_function_tool_failure_error_function(
            function_tool=tool, context=self._context, error=error
        )
        if message is not None and (span := get_current_span()):
            data = {"tool_name": tool.name, "error": type(error).__name__}
            span.set_error(SpanError(message="Error running tool (non-fatal)", data=data))
        return message


def name_of(tool: FunctionTool) -> str:
    return tool.qualified_name


def annotations_of(tool: FunctionTool) -> Mapping[str, Any]:
    annotations = tool.mcp_annotations
    return annotations.model_dump() if annotations else {}


def is_the_sdks(invoker: object) -> bool:
    """Whether the SDK made it, as for `@function_tool`, and not the user."""
    return invoker.__class__.__module__.startswith("agents.")
