"""Tells of a request's wait for one of its client's connections, which is no silence of its target's."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any


def note_wait(request: Any, on_queue: Callable[[bool], None], *, is_async: bool) -> None:
    """The wait ends with the first event of httpx's `trace` extension, which comes before anything is sent."""
    others, is_waiting = request.extensions.get("trace"), True

    def trace(event: str, details: dict[str, Any]) -> Any:
        nonlocal is_waiting
        if is_waiting:
            is_waiting = False
            on_queue(False)
        return others and others(event, details)

    async def trace_async(event: str, details: dict[str, Any]) -> None:
        if rest := trace(event, details):
            await rest

    request.extensions["trace"] = trace_async if is_async else trace
    on_queue(True)
