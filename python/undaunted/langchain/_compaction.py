"""Shortens a LangChain history. Which messages may go is the engine's decision."""

from __future__ import annotations

from collections.abc import Callable

from langchain_core.messages import AIMessage, AnyMessage, SystemMessage, ToolMessage
from langchain_core.messages.utils import count_tokens_approximately

from undaunted._native import keep_history

Compactor = Callable[[list[AnyMessage]], list[AnyMessage] | None]


def drop_oldest(messages: list[AnyMessage]) -> list[AnyMessage]:
    """About half of the history: the task and the latest turns, with each tool call beside its result."""
    kept = keep_history([_entry(message) for message in messages])
    # Anthropic signs thinking together with all that came before it, so it is refused after a gap.
    return [
        messages[index] if index == place else _without_thinking(messages[index]) for place, index in enumerate(kept)
    ]


def _entry(message: AnyMessage) -> tuple[str, int, list[str], list[str]]:
    tokens = count_tokens_approximately([message])
    if isinstance(message, AIMessage):
        ids = [call["id"] for call in message.tool_calls] + [call["id"] for call in message.invalid_tool_calls]
        return "assistant", tokens, list(filter(None, ids)), []
    if isinstance(message, ToolMessage):
        return "tool", tokens, [], [message.tool_call_id]
    return "system" if isinstance(message, SystemMessage) else "user", tokens, [], []


def _without_thinking(message: AnyMessage) -> AnyMessage:
    if isinstance(message.content, str) or message.response_metadata.get("model_provider") != "anthropic":
        return message
    thinking = ("thinking", "redacted_thinking", "reasoning")
    content = [block for block in message.content if isinstance(block, str) or block.get("type") not in thinking]
    return message.model_copy(update={"content": content}) if content else message
