"""A model's stream as events for the engine to hold, and the events that it releases as a stream for the agent."""

from __future__ import annotations

import asyncio
from collections.abc import AsyncGenerator, AsyncIterator, Callable
from contextlib import AbstractAsyncContextManager, AsyncExitStack
from dataclasses import fields, replace
from datetime import datetime
from typing import Any, NamedTuple

from pydantic_ai.messages import (
    ModelResponse,
    ModelResponseStreamEvent,
    PartDeltaEvent,
    PartEndEvent,
    PartStartEvent,
    TextPartDelta,
    ThinkingPart,
    ThinkingPartDelta,
    ToolCallPart,
    ToolCallPartDelta,
)
from pydantic_ai.models import StreamedResponse
from pydantic_ai.usage import RequestUsage

from undaunted._agent.model_call import Answer
from undaunted._agent.stream import Chunk, ToolCallFragment
from undaunted.pydantic_ai._answers import answer_in, is_content, revealing

# What a stream learns of its response as it goes. Each stream works out its final result for itself.
_DETAILS = [
    field.name
    for field in fields(StreamedResponse)
    if not (field.init or field.name.startswith("_") or field.name == "final_result_event")
]


class Source:
    """One attempt's stream. `finished` has the last word on its response."""

    stream: StreamedResponse
    is_unwanted = False

    def __init__(
        self, opening: AbstractAsyncContextManager[StreamedResponse], finished: Callable[[ModelResponse], ModelResponse]
    ) -> None:
        self.task = asyncio.current_task()
        self.context = AsyncExitStack()
        self.finished = finished
        self.calls: set[int] = set()
        """The indices of the parts that are calls of the agent's own tools."""
        self._opening = opening

    async def events(self) -> AsyncGenerator[Event | Answer, None]:
        with revealing():
            async with self.context:
                self.stream = await self.context.enter_async_context(self._opening)
                try:
                    async for event in self.stream:
                        if isinstance(event, PartStartEvent) and isinstance(event.part, ToolCallPart):
                            self.calls.add(event.index)
                        yield Event(event, self)
                except Exception:
                    # A connection that is lost after the finish reason takes nothing with it.
                    if (answer := self._answer()).content["finish_reason"] not in (None, "error"):
                        yield answer
                    raise
                yield self._answer()

    def _answer(self) -> Answer:
        answer = answer_in(self.stream.get(), is_streamed=True)
        # The caller's own cancellation is no fault of the model's.
        content = Chunk(content=True, finish_reason="stop") if self.is_unwanted else answer.content
        return Answer(self, content, answer.usage)


class Event(NamedTuple):
    value: ModelResponseStreamEvent
    source: Source


def describe(event: Event) -> Chunk:
    """A tool call's arguments are left to the stream's `Answer`, which has them whole."""
    value = event.value
    if isinstance(value, PartStartEvent | PartDeltaEvent) and value.index in event.source.calls:
        return Chunk(tool_calls=[ToolCallFragment(index=value.index)])
    if isinstance(value, PartStartEvent):
        if isinstance(value.part, ThinkingPart):
            return Chunk(reasoning=bool(value.part.content), thinking=not value.part.content)
        return Chunk(content=is_content(value.part))
    delta = value.delta if isinstance(value, PartDeltaEvent) else None
    if isinstance(delta, ThinkingPartDelta):
        return Chunk(reasoning=bool(delta.content_delta))
    return Chunk(
        content=bool(delta.content_delta) if isinstance(delta, TextPartDelta) else isinstance(delta, ToolCallPartDelta)
    )


class Relay(StreamedResponse):
    """The winning attempt's stream. That has run ahead by all that was held, so this keeps parts of its own."""

    def __init__(self, source: Source, first: Event | Answer, rest: AsyncIterator[Any]) -> None:
        super().__init__(source.stream.model_request_parameters)
        self._source, self._inner = source, source.stream
        self._first, self._rest = first, rest
        self._has_caught_up = False
        self._copy_details()

    async def _get_event_iterator(self) -> AsyncIterator[ModelResponseStreamEvent]:
        item: object = self._first
        while item is not None:
            if isinstance(item, Event):
                self._copy_details()
                event = item.value
                # The base class makes the other events from these.
                if isinstance(event, PartStartEvent | PartDeltaEvent):
                    self._parts_manager.apply_event(event)
                    yield event
                elif isinstance(event, PartEndEvent):
                    self._parts_manager.apply_event(PartStartEvent(index=event.index, part=event.part))
            elif not isinstance(item, Answer):
                # What `on_failure` gives for a stream that broke after some of it was shown.
                text = item.text or "" if isinstance(item, ModelResponse) else str(item)
                for event in self._parts_manager.handle_text_delta(vendor_part_id="on_failure", content=text):
                    yield event
                self.finish_reason = "error"
                return
            item = await anext(self._rest, None)
        self._copy_details()
        self._has_caught_up = True

    def get(self) -> ModelResponse:
        own, inner = super().get(), self._inner.get()
        parts = inner.parts if self._has_caught_up else own.parts
        changes = {name: getattr(own, name) for name in ("state", "finish_reason", "metadata", "failed_attempts")}
        return self._source.finished(replace(inner, parts=parts, **changes))

    async def close_stream(self) -> None:
        self._source.is_unwanted = True
        await (self._inner.cancel() if self.cancelled else self._inner.close_stream())

    def get_stream_cancel_errors(self) -> tuple[type[BaseException], ...]:
        return self._inner.get_stream_cancel_errors()

    @property
    def usage(self) -> RequestUsage:
        return self._inner.usage

    @property
    def model_name(self) -> str:
        return self._inner.model_name

    @property
    def provider_name(self) -> str | None:
        return self._inner.provider_name

    @property
    def provider_url(self) -> str | None:
        return self._inner.provider_url

    @property
    def timestamp(self) -> datetime:
        return self._inner.timestamp

    def _copy_details(self) -> None:
        for name in _DETAILS:
            if (value := getattr(self._inner, name)) is not None:
                setattr(self, name, value)
