"""What all our middleware shares."""

from __future__ import annotations

import itertools
from collections.abc import Awaitable, Callable
from typing import Any

from langchain.agents.middleware import AgentMiddleware, AgentState, ModelRequest, ModelResponse, ToolCallRequest
from langchain_core.messages import AIMessage, ToolMessage
from langgraph.types import Command

from undaunted._options import names_in

Request = ModelRequest[Any]
Response = ModelResponse[Any]
ModelHandler = Callable[[Request], Response]
AsyncModelHandler = Callable[[Request], Awaitable[Response]]
ToolResult = ToolMessage | Command[Any]
ToolHandler = Callable[[ToolCallRequest], ToolResult]
AsyncToolHandler = Callable[[ToolCallRequest], Awaitable[ToolResult]]

_instances = itertools.count(1)


class Middleware(AgentMiddleware[AgentState[Any], Any, Any]):
    """Middleware of which one agent may have several instances."""

    def __init__(self) -> None:
        super().__init__()
        self.tools = []
        self._number = next(_instances)

    @property
    def name(self) -> str:
        """`create_agent` refuses two of one name.

        A subclass keeps its plain name: it may add graph nodes, which checkpoints know by that name.
        """
        ours = type(self).__module__.startswith(f"{__package__}.")
        return f"{type(self).__name__}-{self._number}" if ours else type(self).__name__


def reply_in(answer: object) -> AIMessage | None:
    """The model's message in what a handler or a model returned."""
    message = answer.result[0] if isinstance(answer, ModelResponse) and answer.result else answer
    return message if isinstance(message, AIMessage) else None


def tool_error(request: ToolCallRequest, text: str) -> ToolMessage:
    """A write's id and key go in the metadata, which the model is not shown."""
    call_id, name = request.tool_call["id"], tool_name(request)
    metadata = names_in(text)
    return ToolMessage(str(text), tool_call_id=call_id, name=name, status="error", response_metadata=metadata)


def tool_name(request: ToolCallRequest) -> str:
    return request.tool.name if request.tool else request.tool_call["name"]
