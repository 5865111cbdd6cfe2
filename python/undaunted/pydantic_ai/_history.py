"""Shortens or mends a Pydantic AI history. Which messages go, and which calls lack a result, the engine decides."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

from pydantic_ai.messages import (
    ModelMessage,
    ModelRequest,
    ModelResponse,
    TextPart,
    ThinkingPart,
    ToolCallPart,
    ToolReturnPart,
    UserPromptPart,
)

from undaunted._agent.history import Faults, repaired, tokens_in, without_reasoning
from undaunted._native import keep_history
from undaunted.pydantic_ai._request import contents_of


def drop_oldest(messages: list[ModelMessage]) -> list[ModelMessage]:
    """About half of the history: the task and the latest turns, with each tool call beside its result."""
    kept = keep_history([_entry(message) for message in messages])
    # Anthropic signs thinking together with all that came before it, so it is refused after a gap.
    return [
        _without_thinking(message, unsigned_only=False) if index != place and _is_claudes(message) else message
        for place, (index, message) in enumerate((index, messages[index]) for index in kept)
    ]


def mended(messages: list[ModelMessage], faults: Faults) -> list[ModelMessage] | None:
    """The history without these faults, or `None` if it has none of them. The messages themselves are not changed."""
    result = _paired(messages, faults)
    if faults.reasoning:
        result = without_reasoning(result, _without_thinking)
    if faults.empty or faults.reasoning:
        result = [message for message in map(_without_blanks, result) if message.parts]
    return None if result == messages else result


def _entry(message: ModelMessage) -> tuple[str, int, list[str], list[str]]:
    tokens = tokens_in(list(contents_of(message)))
    if isinstance(message, ModelResponse):
        return "assistant", tokens, [call.tool_call_id for call in message.tool_calls], []
    results = [part.tool_call_id for part in message.parts if isinstance(part, ToolReturnPart)]
    return "tool" if results else "user", tokens, [], results


def _paired(messages: list[ModelMessage], faults: Faults) -> list[ModelMessage]:
    # The engine sees each result as a message of its own.
    pieces: list[ModelMessage] = []
    for message in messages:
        is_request = isinstance(message, ModelRequest)
        pieces += [replace(message, parts=[part]) for part in message.parts] if is_request else [message]  # type: ignore[arg-type]
    outline = [{"index": index, **_outline(piece)} for index, piece in enumerate(pieces)]
    request = repaired("chat", {"messages": outline}, faults.pairs_only())
    if request is None:
        return messages
    names = {it.tool_call_id: it.tool_name for each in messages for it in each.parts if isinstance(it, ToolCallPart)}

    def restore(entry: dict[str, Any]) -> ModelMessage:
        if "index" in entry:
            return pieces[int(entry["index"])]
        if call := entry.get("tool_call_id"):
            return ModelRequest([ToolReturnPart(names.get(call, ""), entry["content"], call, outcome="interrupted")])
        return ModelRequest([UserPromptPart(entry["content"])])

    result: list[ModelMessage] = []
    for piece in map(restore, request["messages"]):
        if result and isinstance(last := result[-1], ModelRequest) and isinstance(piece, ModelRequest):
            instructions = piece.instructions or last.instructions
            result[-1] = replace(last, parts=[*last.parts, *piece.parts], instructions=instructions)
        else:
            result.append(piece)
    return result


def _outline(piece: ModelMessage) -> dict[str, Any]:
    if isinstance(piece, ModelResponse):
        return {"tool_calls": [{"id": call.tool_call_id} for call in piece.tool_calls]}
    part = piece.parts[0]
    if not isinstance(part, ToolReturnPart):
        return {}
    return {"role": "tool", "tool_call_id": part.tool_call_id, "content": part.model_response_str()}


def _is_claudes(message: ModelMessage) -> bool:
    return isinstance(message, ModelResponse) and message.provider_name == "anthropic"


def _without_thinking(message: ModelMessage, *, unsigned_only: bool) -> ModelMessage:
    if not isinstance(message, ModelResponse):
        return message
    parts = [it for it in message.parts if not isinstance(it, ThinkingPart) or (unsigned_only and it.signature)]
    if len(parts) == len(message.parts):
        return message
    # Responses looks for the reasoning that went with an item's id.
    return replace(
        message, parts=[replace(it, id=None) if isinstance(it, TextPart | ToolCallPart) else it for it in parts]
    )


def _without_blanks(message: ModelMessage) -> ModelMessage:
    def is_blank(part: object) -> bool:
        return (
            isinstance(part, TextPart | UserPromptPart) and isinstance(part.content, str) and not part.content.strip()
        )

    parts: list[Any] = [part for part in message.parts if not is_blank(part)]
    if not parts and isinstance(message, ModelRequest):
        # Without the user's turn, the assistant's before it would be carried on.
        return replace(message, parts=[UserPromptPart("(empty)")])
    return replace(message, parts=parts)  # type: ignore[arg-type]
