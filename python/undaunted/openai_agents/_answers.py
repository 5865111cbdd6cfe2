"""Tells the engine what is in the SDK's responses and events, which have the Responses API's form for any model."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from agents.models.fake_id import FAKE_RESPONSES_ID
from openai.types.responses import Response, ResponseCompletedEvent, ResponseOutputMessage, ResponseOutputText

from undaunted import Usage
from undaunted._agent.model_call import Answer
from undaunted._agent.stream import Chunk, ToolCallFragment
from undaunted._classify.lineage import attribute


def answer_in(value: object, response: Any, finish_reason: str | None) -> Answer:
    """`value` is what the runner is to get: the response, or the event that carries it."""
    output = response.output or []
    calls = [
        ToolCallFragment(index=index, name=item.name, arguments=item.arguments)
        for index, item in enumerate(output)
        if attribute(item, "type") == "function_call"
    ]
    # A model that stops at a checkpoint, or has not ended its turn, need not have said anything yet.
    goes_on = attribute(response, "checkpoint_reason", "incomplete_details") or attribute(response, "end_turn") is False
    content = Chunk(
        content=bool(goes_on) or any(map(_is_content, output)), tool_calls=calls, finish_reason=finish_reason
    )
    used = response.usage
    cached = attribute(attribute(used, "input_tokens_details"), "cached_tokens") or 0
    return Answer(
        value, content, used and Usage(used.input_tokens or 0, used.output_tokens or 0, cached_input_tokens=cached)
    )


def describe(event: Any) -> Chunk:
    """A tool call's arguments are left to the stream's `Answer`, which has them whole."""
    kind, item = str(attribute(event, "type")), attribute(event, "item")
    if kind.startswith("response.function_call_arguments") or attribute(item, "type") == "function_call":
        return Chunk(tool_calls=[ToolCallFragment(index=attribute(event, "output_index"))])
    if item is not None:
        return Chunk(
            content=_is_content(item), thinking=kind.endswith(".added") and attribute(item, "type") == "reasoning"
        )
    has_delta = bool(attribute(event, "delta"))
    return Chunk(reasoning=has_delta) if kind.startswith("response.reasoning") else Chunk(content=has_delta)


def error_in(event: Any) -> dict[str, Any] | None:
    """The provider's error, if this event ends a stream with one."""
    kind = attribute(event, "type")
    if kind not in ("error", "response.error", "response.failed"):
        return None
    error = attribute(attribute(event, "response"), "error") or attribute(event, "error") or event
    return error if isinstance(error, dict) else {name: attribute(error, name) for name in ("code", "message")}


def saying(text: str) -> list[Any]:
    """The output of a model that answers with this text."""
    content: list[Any] = [ResponseOutputText(type="output_text", text=text, annotations=[])]
    # The SDK sends no item with this id to a provider as one that it has stored.
    return [
        ResponseOutputMessage(
            id=FAKE_RESPONSES_ID, type="message", role="assistant", status="completed", content=content
        )
    ]


def completion(output: Sequence[Any]) -> ResponseCompletedEvent:
    response = Response.model_construct(id=FAKE_RESPONSES_ID, object="response", output=list(output))
    return ResponseCompletedEvent(type="response.completed", response=response, sequence_number=0)


def _is_content(item: object) -> bool:
    kind = attribute(item, "type")
    if kind != "message":
        return kind not in ("function_call", "reasoning")
    return any(attribute(part, "text", "refusal") for part in attribute(item, "content") or ())
