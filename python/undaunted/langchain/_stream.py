"""Stands between a model and whoever is shown its answer, so that one answer never mixes two attempts.

LangChain hands each chunk to callbacks as it arrives, and none can be taken back. So chunks are held
until they are worth showing, and showing one ends retrying.
"""

from __future__ import annotations

import json
from collections.abc import AsyncIterator, Iterator
from contextlib import aclosing

from langchain_core.language_models.chat_models import generate_from_stream
from langchain_core.messages import AIMessageChunk
from langchain_core.outputs import ChatGenerationChunk, ChatResult

from undaunted._agent.stream import Chunk, HeldStream
from undaunted._driver import Rejected
from undaunted._failure import no_answer
from undaunted.langchain._answers import checked, describe, error_for
from undaunted.langchain._observer import observers, unrepaired


class GuardedStream:
    """One stream of a model, within the attempts that are under way."""

    def __init__(self, *, audience: bool, must_finish: bool) -> None:
        self._observers = observers()
        self._audience = audience
        self._has_chunks = False
        self._calls: list[AIMessageChunk] = []
        holds = {observer.hold for observer in self._observers}
        self._stream = HeldStream(
            [observer.attempt for observer in self._observers],
            self._describe,
            error_for,
            hold=next((hold for hold in ("everything", "opening") if hold in holds), "tool-calls"),
            must_finish=must_finish,
            is_shown=audience,
        )

    def over(self, chunks: Iterator[ChatGenerationChunk]) -> Iterator[ChatGenerationChunk]:
        for chunk in self._stream.over(chunks):
            yield self._shown(chunk)
        yield from self._rest()

    async def aover(self, chunks: AsyncIterator[ChatGenerationChunk]) -> AsyncIterator[ChatGenerationChunk]:
        async with aclosing(self._stream.aover(chunks)) as released:
            async for chunk in released:
                yield self._shown(chunk)
        for chunk in self._rest():
            yield chunk

    def _describe(self, chunk: ChatGenerationChunk) -> Chunk:
        self._has_chunks = True
        if isinstance(chunk.message, AIMessageChunk) and chunk.message.tool_call_chunks:
            self._calls.append(chunk.message)
        return describe(chunk.message, chunk.generation_info)

    def _shown(self, chunk: ChatGenerationChunk) -> ChatGenerationChunk:
        for observer in self._observers if self._stream.has_committed else ():
            observer.is_shown = True
        return chunk

    def _rest(self) -> list[ChatGenerationChunk]:
        """The chunks of an answer that may yet be asked for again."""
        if not self._has_chunks:
            raise error_for(no_answer())
        calls = (AIMessageChunk(content="") + self._calls).tool_call_chunks
        for observer in self._observers:
            observer.broken_calls = [call for call in calls if not _is_json(call["args"] or "{}")]
        held, doubt = self._stream.held, self._stream.doubt
        chunks = [describe(chunk.message) for chunk in held]
        if doubt and self._audience and any(chunk["tool_calls"] or chunk["content"] for chunk in chunks):
            if self._observers and self._observers[-1].asks_again and not self._stream.has_committed:
                [answer] = generate_from_stream(iter(held)).generations
                answer.message.response_metadata |= answer.generation_info or {}
                raise Rejected(unrepaired(answer.message), doubt)
            for observer in self._observers:
                observer.note_shown()
        return held


def guarded_result(result: ChatResult, *, audience: bool) -> ChatResult:
    """A whole answer, on its way to the callbacks that would show it."""
    if not result.generations:
        raise error_for(no_answer())
    for observer in observers() if audience else ():
        checked(result.generations[0].message, observer.attempt, result.generations[0].generation_info)
        observer.attempt.content()
    return result


def _is_json(text: str) -> bool:
    try:
        json.loads(text, strict=False)
    except ValueError:
        return False
    return True
