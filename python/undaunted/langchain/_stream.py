"""Stands between a model's stream and whoever is shown it, so that one answer never mixes two attempts.

LangChain hands each chunk to callbacks as it arrives, and none can be taken back. So chunks are held
here until they are worth showing, and showing one ends retrying.
"""

from __future__ import annotations

import json
from collections.abc import AsyncIterator, Iterator
from contextlib import aclosing
from typing import Any, cast

from langchain_core.exceptions import IncompleteStreamError
from langchain_core.messages import AIMessageChunk
from langchain_core.outputs import ChatGenerationChunk

from undaunted.langchain._watch import watches

_FINISH_KEYS = ("finish_reason", "normalized_finish_reason", "finish_state", "stop_reason", "done_reason")


class Relay:
    """Decides which chunks of one stream may go on."""

    def __init__(self, *, audience: bool, must_finish: bool) -> None:
        self._watches = watches()
        holds = {watch.hold for watch in self._watches}
        self._hold = next((hold for hold in ("everything", "opening") if hold in holds), "tool-calls")
        self._audience = audience
        self._must_finish = must_finish
        self._finished = False
        self._held: list[ChatGenerationChunk] = []
        self._calls: list[AIMessageChunk] = []

    def over(self, chunks: Iterator[ChatGenerationChunk]) -> Iterator[ChatGenerationChunk]:
        for chunk in chunks:
            yield from self._take(chunk)
        yield from self._end()

    async def aover(self, chunks: AsyncIterator[ChatGenerationChunk]) -> AsyncIterator[ChatGenerationChunk]:
        async with aclosing(cast(Any, chunks)):
            async for chunk in chunks:
                for ready in self._take(chunk):
                    yield ready
        for ready in self._end():
            yield ready

    def _take(self, chunk: ChatGenerationChunk) -> list[ChatGenerationChunk]:
        self._stop_if_abandoned()
        message = chunk.message
        metadata = {**(chunk.generation_info or {}), **message.response_metadata}
        self._finished = self._finished or any(metadata.get(key) for key in _FINISH_KEYS)
        self._held.append(chunk)
        if isinstance(message, AIMessageChunk) and message.tool_call_chunks:
            self._calls.append(message)
        elif not _has_prose(chunk):
            return []
        for watch in self._watches:
            watch.attempt.content()
        # Once a tool call has begun, what follows keeps its place behind it.
        may_go = self._hold == "opening" or (self._hold == "tool-calls" and not self._calls)
        return self._release() if may_go else []

    def _end(self) -> list[ChatGenerationChunk]:
        self._stop_if_abandoned()
        calls = (AIMessageChunk(content="") + self._calls).tool_call_chunks
        broken = [call for call in calls if not _is_json(call["args"] or "{}")]
        if not self._finished and broken:
            raise IncompleteStreamError("The stream ended inside a tool call's arguments")
        if not self._finished and self._must_finish:
            raise IncompleteStreamError(
                "The stream ended without a finish reason. If this server never sends one, "
                "set require_finish_signal=False on the model"
            )
        for watch in self._watches:
            watch.broken_calls = broken
        return self._release()

    def _release(self) -> list[ChatGenerationChunk]:
        for watch in self._watches if self._audience else ():
            watch.note_shown()
        released, self._held = self._held, []
        return released

    def _stop_if_abandoned(self) -> None:
        """A sync attempt that timed out runs on in its thread, and must not speak over its successor."""
        if any(watch.attempt.abandoned for watch in self._watches):
            raise TimeoutError("this attempt has timed out")


def _has_prose(chunk: ChatGenerationChunk) -> bool:
    """Whether it carries text, reasoning or media, rather than a role, an id or an empty block."""
    content = chunk.message.content
    extras = chunk.message.additional_kwargs
    if any(extras.get(key) for key in ("reasoning_content", "refusal", "audio")):
        return True
    keys = ("text", "thinking", "reasoning", "summary", "refusal", "data", "base64", "url", "image_url")
    blocks = [content] if isinstance(content, str) else content
    return any(block if isinstance(block, str) else any(map(block.get, keys)) for block in blocks)


def _is_json(text: str) -> bool:
    try:
        json.loads(text, strict=False)
    except ValueError:
        return False
    return True
