"""Reads ADK's responses and events, which report some errors as a code rather than by raising."""

from __future__ import annotations

import json
from collections.abc import AsyncGenerator
from contextlib import aclosing

from google.adk.models.llm_response import LlmResponse
from google.adk.utils.streaming_utils import StreamingResponseAggregator
from google.genai import types

from undaunted import Failure, Usage
from undaunted._agent.stream import Chunk, HeldStream, Hold, ToolCallFragment
from undaunted._driver import Attempt, Rejected
from undaunted._failure import classified, classify_code, classify_error, no_answer

_CUT = Failure("network", reason="the answer stopped before its end")
_MALFORMED = Failure("server_error", circumstance="bad_sample", reason="a tool call's arguments do not parse")
_NOT_CONTENT = {"text", "thought", "thought_signature", "function_call"}


def failure_in(response: LlmResponse) -> Failure | None:
    """What its error code means. `None` if it has none, or one that is not known."""
    if not response.error_code:
        return None
    code = _value(response.error_code) or ""
    failure = classify_code(code)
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


class Answer:
    """One attempt's responses. Text is passed on as it comes, and the rest once the answer is known to be complete.

    ADK assembles a final response from whatever arrived before a stream closed, and would run its tool calls.
    `is_adks` says that ADK's own code talks to the provider. Somebody else's model need not give finish reasons.
    """

    def __init__(self, attempt: Attempt, *, hold: Hold, streamed: bool, is_adks: bool) -> None:
        self._attempt = attempt
        self._is_adks = is_adks
        self._streamed = streamed
        self._stop_reason: str | None = None
        self._seen: list[LlmResponse] = []
        self._stream = HeldStream(
            [attempt],
            self._describe,
            _error_for,
            hold=hold if streamed else "everything",
            must_finish=streamed and is_adks,
            is_shown=False,
        )

    def hear(self, headers: object, data: object) -> None:
        """Listens to an SDK's client. ADK passes on neither headers nor a stop reason that it does not know."""
        self._attempt.headers(headers)
        ending = data.get("delta") or data if isinstance(data, dict) else None
        if isinstance(ending, dict) and isinstance(reason := ending.get("stop_reason"), str):
            self._stop_reason = reason

    async def over(self, responses: AsyncGenerator[LlmResponse, None]) -> AsyncGenerator[LlmResponse, None]:
        assembled: list[LlmResponse] = []
        async with aclosing(self._stream.aover(self._checked(responses))) as released:
            async for response in released:
                assembled.append(response)
                while assembled and response.partial:
                    yield assembled.pop(0)
        if self._seen and self._seen[-1].partial and not self._stream.has_finish_reason:
            raise _error_for(_CUT)
        if self._seen and self._seen[-1].partial and self._is_adks:
            # The connection broke after the finish reason, so ADK assembled nothing.
            assembled += await _assemble(self._seen)
        if self._stream.doubt:
            raise Rejected((assembled or self._stream.held or [LlmResponse()])[-1], self._stream.doubt)
        self._attempt.remark = self._stream.remark
        for response in assembled:
            yield response

    async def _checked(self, responses: AsyncGenerator[LlmResponse, None]) -> AsyncGenerator[LlmResponse, None]:
        try:
            async with aclosing(responses):
                async for response in responses:
                    self._check(response)
                    self._seen.append(response)
                    yield response
        except ValueError as error:
            # Some of ADK's models parse a cut stream before they look for its ending.
            if not (self._streamed and self._is_adks and isinstance(error.__cause__ or error, json.JSONDecodeError)):
                raise
            if self._stop_reason is None:
                raise ConnectionError("the model's stream ended inside its JSON") from error
            classified(error, _MALFORMED)
            raise

    def _check(self, response: LlmResponse) -> None:
        if response.error_code:
            taught = self._attempt.taught(_value(response.error_code) or "", response.error_message or "")
            failure = taught or failure_in(response)
            if failure is not None and failure.circumstance != "answered":
                raise Rejected(response, failure)
        elif self._is_adks and not self._streamed:
            signs = (response.content and response.content.parts, response.finish_reason, response.usage_metadata)
            if not any(signs):
                raise _error_for(no_answer())

    def _describe(self, response: LlmResponse) -> Chunk:
        is_unknown = response.finish_reason == types.FinishReason.FINISH_REASON_UNSPECIFIED
        reason = self._stop_reason if is_unknown else None
        if response.error_code:
            # ADK hands it to the agent as an error, which is no empty answer.
            return Chunk(content=True, finish_reason=reason or _value(response.finish_reason) or "stop")
        parts = (response.content and response.content.parts) or []
        calls = [part.function_call for part in parts if part.function_call]
        has_media = any(getattr(part, name) for part in parts for name in part.model_fields_set - _NOT_CONTENT)
        return Chunk(
            content=has_media or any(part.text and not part.thought for part in parts),
            reasoning=any(part.text and part.thought for part in parts),
            thinking=any(part.thought and not part.text for part in parts),
            tool_calls=[ToolCallFragment(name=call.name) for call in calls],
            finish_reason=reason or _value(response.finish_reason),
        )


async def _assemble(partials: list[LlmResponse]) -> list[LlmResponse]:
    aggregator = StreamingResponseAggregator()
    for partial in partials:
        candidate = types.Candidate(
            content=partial.content, finish_reason=partial.finish_reason, grounding_metadata=partial.grounding_metadata
        )
        response = types.GenerateContentResponse(candidates=[candidate], usage_metadata=partial.usage_metadata)
        async for _ in aggregator.process_response(response):
            pass
    return list(filter(None, [aggregator.close()]))


def _error_for(failure: Failure) -> Exception:
    if failure.kind == "network":
        return classified(ConnectionError(f"the model's stream ended without a finish reason: {failure}"), failure)
    return classified(RuntimeError(f"the model gave no usable answer: {failure}"), failure)


def _value(code: object) -> str | None:
    return None if code is None else str(getattr(code, "value", code))
