"""When the model made a tool call, which a message does not say. An approval may delay the call for days."""

from __future__ import annotations

import time
from collections.abc import Callable

from langchain_core.messages import AIMessage

from undaunted.langchain._base import Request, Response

_STAMP = "undaunted_made_at"


def stamp(response: Response, is_write: Callable[[str], bool]) -> Response:
    """Notes the time in each message that calls a write, where a checkpoint keeps it."""
    for message in getattr(response, "result", ()):
        if isinstance(message, AIMessage) and any(is_write(call["name"]) for call in message.tool_calls):
            message.response_metadata = {**message.response_metadata, _STAMP: time.time()}
    return response


def made_at(message: AIMessage) -> float | None:
    time = message.response_metadata.get(_STAMP)
    return time if isinstance(time, float) else None


def unstamped(request: Request) -> Request:
    """No provider is sent the stamps, but LangChain's cache of answers would take them for part of the prompt."""
    messages = list(request.messages)
    stamped = [index for index, message in enumerate(messages) if _STAMP in getattr(message, "response_metadata", ())]
    for index in stamped:
        metadata = {name: value for name, value in messages[index].response_metadata.items() if name != _STAMP}
        messages[index] = messages[index].model_copy(update={"response_metadata": metadata})
    return request.override(messages=messages) if stamped else request
