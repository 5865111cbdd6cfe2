"""A tool call under `ResilienceMiddleware`."""

from __future__ import annotations

import uuid
from collections.abc import Awaitable, Callable, Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from typing import Any, cast
from weakref import WeakKeyDictionary

from langchain.agents.middleware import ToolCallRequest
from langchain_core.messages import AIMessage, ToolMessage
from langchain_core.tools import BaseTool
from langgraph.errors import is_invalid_resume
from langgraph.prebuilt.tool_node import msg_content_output
from langgraph.types import Command

from undaunted import ErrorMessage
from undaunted._agent.targets import gate_of
from undaunted._agent.tools import Paused, ToolRules, delegated_scope, running
from undaunted._agent.writes import ToolUse
from undaunted._driver import Attempt, Hooks, Target
from undaunted.langchain import _stored
from undaunted.langchain._base import ToolResult, tool_error, tool_name
from undaunted.langchain._call import CoveredCall
from undaunted.langchain._made_at import made_at
from undaunted.langchain._tool_errors import ToolErrors, raise_if_hidden

_invocations: WeakKeyDictionary[object, str] = WeakKeyDictionary()


class ToolCall(CoveredCall[ToolCallRequest, ToolResult]):
    def __init__(
        self,
        request: ToolCallRequest,
        fallbacks: list[BaseTool],
        rules: ToolRules,
        hooks: Hooks,
        *,
        escalate: bool,
        is_fallback: bool = False,
    ) -> None:
        self._request = request
        self._id = request.tool_call["id"]
        self._fallbacks = fallbacks
        self._rules = rules
        self._conversation = _conversation(request)
        name = tool_name(request)
        targets = [Target(name, gate_of(request.tool) if request.tool else None)]
        targets += [Target(tool.name, gate_of(tool)) for tool in fallbacks]
        safe = rules.is_safe(name, _annotations(request.tool))
        write = None
        if not safe:
            encode, decode = partial(_stored.encode, self._id), partial(_stored.decode, self._id)
            write = rules.writes.write(_use(request, self._conversation), encode=encode, decode=decode)
        plan = rules.plan(name, targets, safe=safe, is_fallback=is_fallback)
        super().__init__(request.runtime, plan, rules.warning(hooks), write, escalate=escalate)

    def run(self, handler: Callable[[ToolCallRequest], ToolResult]) -> ToolResult:
        return super().run(lambda request: own.run(handler) if (own := self._own_write(request)) else handler(request))

    async def arun(self, handler: Callable[[ToolCallRequest], Awaitable[ToolResult]]) -> ToolResult:
        return await super().arun(
            lambda request: own.arun(handler) if (own := self._own_write(request)) else handler(request)
        )

    def _own_write(self, request: ToolCallRequest) -> ToolCall | None:
        """The call that records a safe tool's fallback, if that is a write."""
        if (
            self._write
            or not self._fallbacks
            or not self._rules.is_write_of_its_own(tool_name(request), _annotations(request.tool))
        ):
            return None
        hooks = Hooks(adapt=self._hooks.adapt)
        return ToolCall(request, [], self._rules, hooks, escalate=False, is_fallback=True)

    @contextmanager
    def attempt(self, attempt: Attempt) -> Iterator[ToolCallRequest]:
        request, errors = self._request, ToolErrors(self._id)
        if attempt.target_index:
            tool = self._fallbacks[attempt.target_index - 1]
            request = request.override(tool=tool, tool_call={**request.tool_call, "name": tool.name})
        if request.tool and (tool := errors.overhearing(request.tool)) is not request.tool:
            request = request.override(tool=tool)
        try:
            with (
                running(attempt, self._conversation),
                errors.listening(),
                self._questions.attempt(attempt.target_index),
            ):
                yield request
        except Exception as error:
            # The answer to the tool's interrupt did not fit its schema, so it is still waiting for one.
            if is_invalid_resume(error):
                raise Paused(error) from error
            raise

    def answered(self, value: ToolResult) -> ToolResult:
        raise_if_hidden(value, is_write=self._write is not None)
        return self.result(value)

    def result(self, value: Any) -> ToolResult:
        if isinstance(value, ErrorMessage):
            return tool_error(self._request, value)
        if _is_tool_result(value):
            # The model knows only the tool that it called, and not which fallback answered.
            renamed = _stored.edited(value, self._id, name=tool_name(self._request)) if self._fallbacks else value
            return cast(ToolResult, renamed)
        content: Any = msg_content_output(value)
        return ToolMessage(content, tool_call_id=self._id, name=tool_name(self._request))

    def question(self) -> dict[str, Any]:
        return {"tool": tool_name(self._request), "arguments": self._request.tool_call["args"]}


def _is_tool_result(value: object) -> bool:
    items = value if isinstance(value, list) and value else [value]
    return all(isinstance(item, ToolMessage | Command) for item in items)


def _annotations(tool: BaseTool | None) -> Mapping[str, Any]:
    """An MCP tool's annotations, wherever its adapter has put them."""
    metadata = (tool and tool.metadata) or {}
    mcp = metadata.get("mcp")
    return {**metadata, **(mcp.get("tool", {}).get("annotations", {}) if isinstance(mcp, dict) else {})}


def _conversation(request: ToolCallRequest) -> str:
    if (thread := _thread(request)) is not None:
        return f"langgraph thread {thread}"
    if scope := delegated_scope.get():
        return scope
    # LangGraph gives an invocation no id, but makes a stream writer for each.
    writer = getattr(request.runtime, "stream_writer", None)
    return _invocations.setdefault(writer, uuid.uuid4().hex) if writer else uuid.uuid4().hex


def _thread(request: ToolCallRequest) -> object:
    return getattr(request.runtime, "config", {}).get("configurable", {}).get("thread_id")


def _use(request: ToolCallRequest, conversation: str) -> ToolUse:
    tool, runtime, call_id, message = request.tool, request.runtime, request.tool_call["id"], _message_of(request)
    return ToolUse(
        name=tool_name(request),
        arguments=request.tool_call["args"],
        schema=lambda: tool.args if tool else {},
        conversation=conversation,
        # The message and the tool call together, since some providers number their calls anew in each message.
        call_id=call_id if message is None else f"{message.id} {call_id}",
        made_at=None if message is None else made_at(message),
        labels={"thread": _thread(request), "tool_call": call_id},
        context={
            "request": request,
            "runtime": runtime,
            "state": request.state,
            "config": getattr(runtime, "config", {}),
            "context": getattr(runtime, "context", None),
        },
    )


def _message_of(request: ToolCallRequest) -> AIMessage | None:
    state, call_id = request.state, request.tool_call["id"]
    messages = state.get("messages", ()) if isinstance(state, Mapping) else getattr(state, "messages", state)
    for message in reversed(messages or ()):
        if isinstance(message, AIMessage) and any(call["id"] == call_id for call in message.tool_calls):
            return message
    return None
