"""The ids of tool calls in a history that ADK has prepared for another kind of model.

ADK makes up an id for a call that came with none. It keeps those ids in a request for a model that pairs calls with
their results by id, and strips them from one for Gemini, which pairs them by name.
"""

from __future__ import annotations

from collections import defaultdict, deque
from itertools import count

from google.genai import types

_MADE_UP = "adk-"


def adapt_call_ids(contents: list[types.Content], *, pairs_by_id: bool) -> None:
    """Changes `contents` in place, so that every call has an id, or none has one that was made up."""
    numbers = count(1)
    unanswered: dict[str | None, deque[str]] = defaultdict(deque)
    for content in contents:
        parts = content.parts or []
        if any(part.function_call for part in parts):
            # A result answers the latest turn of calls.
            unanswered.clear()
        for part in parts:
            item = part.function_call or part.function_response
            if item is None:
                continue
            if not pairs_by_id:
                item.id = None if (item.id or "").startswith(_MADE_UP) else item.id
            elif not item.id and part.function_call:
                item.id = f"{_MADE_UP}{next(numbers)}"
                unanswered[item.name].append(item.id)
            elif not item.id and unanswered[item.name]:
                item.id = unanswered[item.name].popleft()
