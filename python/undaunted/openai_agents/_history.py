"""Shortens or mends an Agents SDK history, which is a Responses API input for any model."""

from __future__ import annotations

import json
from typing import Any

from pydantic_core import to_json

from undaunted._agent.history import Faults, repaired, tokens_in
from undaunted._native import keep_history


def drop_oldest(items: list[Any]) -> list[Any]:
    """About half of the history: the task and the latest turns, with each tool call beside its result."""
    # A model's turn is several items, and a provider refuses its reasoning without the rest.
    messages: list[list[Any]] = []
    for item in items:
        if messages and _role(item) == _role(messages[-1][0]) == "assistant":
            messages[-1].append(item)
        else:
            messages.append([item])
    return [item for index in keep_history(list(map(_entry, messages))) for item in messages[index]]


def mended(items: list[Any], faults: Faults) -> list[Any] | None:
    """The history without these faults, or `None` if it has none of them. The session's own items are not changed."""
    request = repaired("responses", {"input": json.loads(to_json(items, fallback=repr))}, faults)
    return None if request is None else list(request["input"])


def _role(item: dict[str, Any]) -> str:
    if str(item.get("type")).endswith(("_output", "_approval_response")):
        return "tool"
    role = str(item.get("role", "assistant"))
    return "system" if role == "developer" else role


def _entry(items: list[Any]) -> tuple[str, int, list[str], list[str]]:
    role, ids = _role(items[0]), [item["call_id"] for item in items if item.get("call_id")]
    return role, tokens_in(items), [] if role == "tool" else ids, ids if role == "tool" else []
