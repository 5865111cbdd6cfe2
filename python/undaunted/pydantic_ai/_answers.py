"""Tells the engine what is in Pydantic AI's responses."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager

from pydantic_ai.exceptions import ModelAPIError, ModelInvalidResponseError
from pydantic_ai.messages import ModelResponse, ModelResponsePart, TextPart, ThinkingPart, ToolCallPart
from pydantic_ai.models import Model

from undaunted import Usage
from undaunted._agent.model_call import Answer
from undaunted._agent.stream import Chunk, ToolCallFragment
from undaunted._failure import classified, classify_error, no_answer


def answer_in(response: ModelResponse, *, is_streamed: bool) -> Answer:
    calls = [
        ToolCallFragment(index=index, name=part.tool_name, arguments=part.args if isinstance(part.args, str) else "{}")
        for index, part in enumerate(response.parts)
        if isinstance(part, ToolCallPart)
    ]
    details = response.provider_details or {}
    # What is to be continued need not hold anything yet, and a refusal is in no part.
    has_content = response.state == "suspended" or "refusal" in details or any(map(is_content, response.parts))
    content = Chunk(content=has_content, tool_calls=calls, finish_reason=_finish_reason(response, is_streamed))
    used = response.usage
    usage = Usage(used.input_tokens, used.output_tokens, cached_input_tokens=used.cache_read_tokens)
    return Answer(response, content, usage)


def is_content(part: ModelResponsePart) -> bool:
    return bool(part.content) if isinstance(part, TextPart) else not isinstance(part, ThinkingPart | ToolCallPart)


def gives_finish_reasons(model: Model) -> bool:
    """Whether its streams are known to end with one. Somebody else's model need not give any."""
    return type(getattr(model, "client", None)).__module__.startswith(("openai", "anthropic", "google.genai"))


@contextmanager
def revealing() -> Iterator[None]:
    """Classifies what came with a 200 in place of an answer, where no SDK has raised it."""
    try:
        yield
    except ModelAPIError as error:
        body = error.body if isinstance(error.body, dict) else {}
        if isinstance(error, ModelInvalidResponseError):
            fields = body.get("error")
        else:
            is_inner = error.__cause__ is None and error.provider_error_code and not hasattr(error, "status_code")
            fields = is_inner and {"code": error.provider_error_code, "message": error.message}
        if fields:
            classified(error, classify_error(fields))
        elif error.message.startswith("Expected a JSON response"):
            classified(error, no_answer())
        raise


def _finish_reason(response: ModelResponse, is_streamed: bool) -> str | None:
    if response.state == "suspended":
        return "stop"
    if own := (response.provider_details or {}).get("finish_reason"):
        return "stop" if own == "completed" else str(getattr(own, "value", own))
    if is_streamed and response.finish_reason == "stop":
        # Pydantic AI says this of a chat stream that has merely closed.
        return None
    reason = "tool_calls" if response.finish_reason == "tool_call" else response.finish_reason
    return reason or (None if is_streamed else "stop")
