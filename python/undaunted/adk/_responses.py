"""Reads ADK's responses and events, which report some errors as a code rather than by raising."""

from __future__ import annotations

import json
from collections.abc import AsyncGenerator
from contextlib import aclosing

from google.adk.models.llm_response import LlmResponse

from undaunted import Failure, Usage
from undaunted._driver import Attempt
from undaunted._failure import classify_code, classify_error


def failure_in(response: LlmResponse) -> Failure | None:
    """What its error code or finish reason means. `None` for a normal or unknown one."""
    code = response.error_code or (None if response.partial else response.finish_reason)
    failure = classify_code(getattr(code, "value", code)) if code else None
    if failure and failure.kind == "rate_limited" and response.error_message:
        # Only the message tells a spent quota from a busy minute, or says how long to wait.
        return classify_error({"status": code, "message": response.error_message})
    return failure


def usage_in(response: LlmResponse) -> Usage | None:
    used = response.usage_metadata
    if used is None:
        return None
    output = (used.candidates_token_count or 0) + (used.thoughts_token_count or 0)
    return Usage(used.prompt_token_count or 0, output, cached_input_tokens=used.cached_content_token_count or 0)


async def whole(
    responses: AsyncGenerator[LlmResponse, None], attempt: Attempt, *, hold_text: bool, must_finish: bool
) -> AsyncGenerator[LlmResponse, None]:
    """Passes text on as it comes, and holds the rest until the answer is known to be complete.

    ADK assembles a final response from whatever arrived before a stream closed, and would run its tool calls.
    """
    held: list[LlmResponse] = []
    finished = calling = unassembled = False
    try:
        async with aclosing(responses):
            async for response in responses:
                failure = failure_in(response)
                if failure and failure.circumstance != "answered":
                    yield response
                    return
                held.append(response)
                parts = (response.content and response.content.parts) or []
                finished = finished or bool(response.finish_reason or response.error_code)
                calling = calling or any(part.function_call for part in parts)
                unassembled = bool(response.partial)
                if parts:
                    attempt.content()
                while held and response.partial and parts and not (hold_text or calling):
                    yield held.pop(0)
    except ValueError as error:
        # Some of ADK's models parse a cut stream before they look for its ending.
        if must_finish and isinstance(error.__cause__ or error, json.JSONDecodeError):
            raise ConnectionError("the model's stream ended inside its JSON") from error
        raise
    if not finished and (must_finish or unassembled):
        raise ConnectionError("the model's stream ended without a finish reason")
    for response in held:
        yield response
