"""Mends a LangChain history that a provider has refused. Which calls and results pair up is the engine's decision."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from langchain_core.messages import AIMessage, AnyMessage, HumanMessage, ToolMessage

from undaunted._agent.history import Faults, repaired, without_reasoning

_REASONING = ("thinking", "redacted_thinking", "reasoning")


def mended(messages: list[AnyMessage], faults: Faults) -> list[AnyMessage] | None:
    """The history without these faults, or `None` if it has none of them. The messages themselves are not changed."""
    result = _paired(messages, faults)
    if faults.reasoning:
        result = without_reasoning(result, _without_reasoning)
    if faults.empty or faults.reasoning:
        result = [kept for message in result for kept in _without_blanks(message)]
    return None if result == messages else result


def _paired(messages: list[AnyMessage], faults: Faults) -> list[AnyMessage]:
    outline = [{"index": index, **_outline(message)} for index, message in enumerate(messages)]
    request = repaired("chat", {"messages": outline}, faults.pairs_only())
    if request is None:
        return messages
    names = {call["id"]: call["name"] for message in messages for call in _calls(message)}

    def restore(entry: dict[str, Any]) -> AnyMessage:
        if "index" in entry:
            return messages[int(entry["index"])]
        if call := entry.get("tool_call_id"):
            return ToolMessage(entry["content"], tool_call_id=call, name=names.get(call), status="error")
        return HumanMessage(entry["content"])

    return [restore(entry) for entry in request["messages"]]


def _calls(message: AnyMessage) -> list[Any]:
    return [*message.tool_calls, *message.invalid_tool_calls] if isinstance(message, AIMessage) else []


def _outline(message: AnyMessage) -> dict[str, Any]:
    if isinstance(message, ToolMessage):
        return {"role": "tool", "tool_call_id": message.tool_call_id, "content": str(message.text)}
    return {"tool_calls": [{"id": call["id"]} for call in _calls(message) if call["id"]]}


def _without_reasoning(message: AnyMessage, *, unsigned_only: bool) -> AnyMessage:
    if not isinstance(message, AIMessage) or isinstance(message.content, str):
        return message

    def goes(block: str | dict[str, Any]) -> bool:
        if isinstance(block, str) or block.get("type") not in _REASONING:
            return False
        fields = {**block, **block.get("extras", {})}
        return not (unsigned_only and any(fields.get(key) for key in ("signature", "data", "encrypted_content", "id")))

    if not any(map(goes, message.content)):
        return message
    content = [block for block in message.content if not goes(block)]
    if message.response_metadata.get("model_provider") == "openai":
        # Responses looks for the reasoning that went with an item's id.
        content = [_without_item_id(block) for block in content]
    return message.model_copy(update={"content": content})


def _without_item_id(block: str | dict[str, Any]) -> str | dict[str, Any]:
    if isinstance(block, str) or block.get("type") not in ("text", "function_call"):
        return block
    return {key: value for key, value in block.items() if key != "id"}


def _without_blanks(message: AnyMessage) -> Iterator[AnyMessage]:
    def is_blank(block: str | dict[str, Any]) -> bool:
        text = block if isinstance(block, str) else block.get("text") if block.get("type") == "text" else None
        return text is not None and not text.strip()

    blocks = [message.content] if isinstance(message.content, str) else message.content
    content = [block for block in blocks if not is_blank(block)]
    if content or _calls(message) or isinstance(message, ToolMessage):
        is_whole = len(content) == len(blocks) or message.content == ""
        yield message if is_whole else message.model_copy(update={"content": content or ""})
    elif isinstance(message, HumanMessage):
        # Without the user's turn, the assistant's before it would be carried on.
        yield message.model_copy(update={"content": "(empty)"})
