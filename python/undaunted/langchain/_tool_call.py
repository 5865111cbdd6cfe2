"""A tool call under `ResilienceMiddleware`."""

from __future__ import annotations

import base64
import uuid
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from typing import Any, cast
from weakref import WeakKeyDictionary

from langchain.agents.middleware import ToolCallRequest
from langchain_core.messages import AIMessage, ToolMessage
from langchain_core.tools import BaseTool
from langgraph.checkpoint.serde.jsonplus import JsonPlusSerializer
from langgraph.errors import is_invalid_resume
from langgraph.prebuilt.tool_node import msg_content_output
from langgraph.types import Command

from undaunted import ErrorMessage, Failure
from undaunted._agent.targets import gate_of
from undaunted._agent.tools import NOT_RUN, Paused, ToolRules, delegated_scope, running
from undaunted._driver import Attempt, Hooks, Target
from undaunted.langchain._base import ToolResult, tool_error, tool_name
from undaunted.langchain._call import CoveredCall
from undaunted.langchain._tool_errors import ToolErrors

# Marks the results that we stored, as against what a person gave to `undaunted resolve`.
_OURS = "langchain "
# A stored result may go to a later call, under another id.
_ANY_CALL = "*"
# By default it imports and calls whatever a record names, which would let a writer to the store run code here.
_serializer = JsonPlusSerializer(allowed_msgpack_modules=None)
_invocations: WeakKeyDictionary[object, str] = WeakKeyDictionary()


class ToolCall(CoveredCall[ToolCallRequest, ToolResult]):
    def __init__(
        self, request: ToolCallRequest, fallbacks: list[BaseTool], rules: ToolRules, hooks: Hooks, *, escalate: bool
    ) -> None:
        self._request = request
        self._id = request.tool_call["id"]
        self._fallbacks = fallbacks
        self._scope = _scope(request)
        name = tool_name(request)
        targets = [Target(name, gate_of(request.tool) if request.tool else None)]
        targets += [Target(tool.name, gate_of(tool)) for tool in fallbacks]
        safe = rules.is_safe(name, _annotations(request.tool))
        write = None
        if not safe:
            hooks = replace(hooks, inspect=self._inspect)
            write = rules.write(
                name,
                request.tool_call["args"],
                scope=self._scope,
                call_id=_call_id(request),
                encode=self._encode,
                decode=self._decode,
            )
        super().__init__(
            request.runtime, rules.plan(name, targets, safe=safe), rules.warning(hooks), write, escalate=escalate
        )

    @contextmanager
    def attempt(self, attempt: Attempt) -> Iterator[ToolCallRequest]:
        request = self._request
        if attempt.target_index:
            tool = self._fallbacks[attempt.target_index - 1]
            request = request.override(tool=tool, tool_call={**request.tool_call, "name": tool.name})
        self._errors = ToolErrors(self._id)
        try:
            with running(attempt, self._scope), self._errors.listening():
                yield request
        except Exception as error:
            # The answer to the tool's interrupt did not fit its schema, so it is still waiting for one.
            if is_invalid_resume(error):
                raise Paused(error) from error
            raise

    def answered(self, value: ToolResult) -> ToolResult:
        if self._write:
            self._errors.raise_if_hidden(value)
        return self.result(value)

    def result(self, value: Any) -> ToolResult:
        if isinstance(value, ErrorMessage):
            return tool_error(self._request, str(value))
        if _is_tool_result(value):
            return cast(ToolResult, _edited(value, self._id, name=tool_name(self._request)))
        content: Any = msg_content_output(value)
        return ToolMessage(content, tool_call_id=self._id, name=tool_name(self._request))

    def question(self) -> dict[str, Any]:
        return {"tool": tool_name(self._request), "arguments": self._request.tool_call["args"]}

    def _inspect(self, result: ToolResult) -> Failure | None:
        return NOT_RUN if self._errors.has_bad_arguments else None

    def _encode(self, result: Any) -> str:
        kind, data = _serializer.dumps_typed(_edited(result, self._id, tool_call_id=_ANY_CALL, id=None))
        return f"{_OURS}{kind} {base64.b64encode(data).decode()}"

    def _decode(self, stored: str) -> Any:
        if not stored.startswith(_OURS):
            return stored
        kind, _, data = stored.removeprefix(_OURS).partition(" ")
        return _edited(_serializer.loads_typed((kind, base64.b64decode(data))), _ANY_CALL, tool_call_id=self._id)


def _edited(value: Any, call_id: str | None, **fields: Any) -> Any:
    """A tool's result, with `fields` set on the message in it that answers `call_id`."""
    if isinstance(value, ToolMessage):
        return value.model_copy(update=fields) if value.tool_call_id == call_id else value
    if isinstance(value, list):
        return [_edited(item, call_id, **fields) for item in value]
    if isinstance(value, Command) and isinstance(value.update, dict) and "messages" in value.update:
        return replace(value, update={**value.update, "messages": _edited(value.update["messages"], call_id, **fields)})
    return value


def _is_tool_result(value: object) -> bool:
    items = value if isinstance(value, list) and value else [value]
    return all(isinstance(item, ToolMessage | Command) for item in items)


def _annotations(tool: BaseTool | None) -> Mapping[str, Any]:
    """An MCP tool's annotations, wherever its adapter has put them."""
    metadata = (tool and tool.metadata) or {}
    mcp = metadata.get("mcp")
    return {**metadata, **(mcp.get("tool", {}).get("annotations", {}) if isinstance(mcp, dict) else {})}


def _scope(request: ToolCallRequest) -> str:
    config = getattr(request.runtime, "config", {})
    thread = config.get("configurable", {}).get("thread_id")
    if thread is not None:
        return f"langgraph thread {thread}"
    if scope := delegated_scope.get():
        return scope
    # LangGraph gives an invocation no id, but makes a stream writer for each.
    writer = getattr(request.runtime, "stream_writer", None)
    return _invocations.setdefault(writer, uuid.uuid4().hex) if writer else uuid.uuid4().hex


def _call_id(request: ToolCallRequest) -> str | None:
    """The message and the tool call together, since some providers number their calls anew in each message."""
    state, call_id = request.state, request.tool_call["id"]
    messages = state.get("messages", ()) if isinstance(state, Mapping) else getattr(state, "messages", state)
    for message in reversed(messages or ()):
        if isinstance(message, AIMessage) and any(call["id"] == call_id for call in message.tool_calls):
            return f"{message.id} {call_id}"
    return call_id
