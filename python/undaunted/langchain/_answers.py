"""Tells the engine what is in LangChain's messages, and raises what it finds as LangChain's errors."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from langchain_core.exceptions import IncompleteStreamError, ModelAPIError
from langchain_core.messages import AIMessage, AIMessageChunk, BaseMessage

from undaunted._agent.stream import Chunk, ToolCallFragment, judge
from undaunted._driver import Attempt
from undaunted._failure import Failure, classified

_FINISH_KEYS = ("finish_reason", "stop_reason", "done_reason", "normalized_finish_reason", "finish_state")
_TEXT_BLOCKS = {"text", "text_delta"}
_REASONING_BLOCKS = {"thinking", "redacted_thinking", "reasoning", "reasoning_content"}
# These say again what the message's tool calls do.
_CALL_BLOCKS = {"tool_use", "input_json_delta", "function_call", "tool_call", "tool_call_chunk", "invalid_tool_call"}
_EXTRA_CONTENT = ("refusal", "audio", "images", "function_call", "tool_outputs", "parsed")


def describe(message: BaseMessage, generation_info: Mapping[str, Any] | None = None) -> Chunk:
    extras = message.additional_kwargs
    parts = [message.content] if isinstance(message.content, str) else message.content
    blocks = [{"type": "text", "text": part} if isinstance(part, str) else part for part in parts]
    reasoning = [block for block in blocks if block.get("type") in _REASONING_BLOCKS]
    shows_reasoning = any(block.get(key) for block in reasoning for key in (*_REASONING_BLOCKS, "summary"))
    return Chunk(
        content=any(map(_is_content, blocks)) or any(map(extras.get, _EXTRA_CONTENT)),
        reasoning=shows_reasoning or bool(extras.get("reasoning_content")),
        thinking=bool(reasoning) and not shows_reasoning,
        tool_calls=_tool_calls(message),
        finish_reason=_finish_reason({**(generation_info or {}), **message.response_metadata}),
    )


def checked(message: BaseMessage, attempt: Attempt | None, info: Mapping[str, Any] | None = None) -> Failure | None:
    """What is wrong with a whole answer. If it is no answer at all, as after an abort, that is raised."""
    failure = judge(describe(message, info), attempt)
    if failure is not None and failure.circumstance not in ("answered", "suspect", "bad_sample"):
        raise error_for(failure)
    return failure


def error_for(failure: Failure) -> Exception:
    if failure.kind != "network":
        return classified(ModelAPIError(f"The model gave no usable answer: {failure}"), failure)
    advice = "If this server never sends a finish reason, set require_finish_signal=False on the model"
    return classified(IncompleteStreamError(f"The stream was cut short: {failure.reason}. {advice}"), failure)


def _is_content(block: Mapping[str, Any]) -> bool:
    kind = block.get("type", "text")
    if kind in _TEXT_BLOCKS:
        return bool(block.get("text"))
    return kind not in _REASONING_BLOCKS and kind not in _CALL_BLOCKS


def _tool_calls(message: BaseMessage) -> list[ToolCallFragment]:
    if isinstance(message, AIMessageChunk):
        return [
            ToolCallFragment(index=_index(call["index"]), name=call["name"], arguments=call["args"])
            for call in message.tool_call_chunks
        ]
    if not isinstance(message, AIMessage):
        return []
    # LangChain has had the last word on which are valid.
    valid = [ToolCallFragment(name=call["name"], arguments="{}") for call in message.tool_calls]
    return valid + [ToolCallFragment(name=call["name"], arguments="{") for call in message.invalid_tool_calls]


def _index(index: object) -> int | None:
    return index if isinstance(index, int) and index >= 0 else None


def _finish_reason(metadata: Mapping[str, Any]) -> str | None:
    # The finish reason of OpenAI's Responses API says only "incomplete".
    details = metadata.get("incomplete_details")
    reasons = (details.get("reason") if isinstance(details, Mapping) else None, *map(metadata.get, _FINISH_KEYS))
    return next((str(getattr(reason, "name", reason)) for reason in reasons if reason), None)
