"""What the frameworks share of repairing a history that a provider has refused."""

from __future__ import annotations

import json
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, Literal, TypeVar

from undaunted._agent.request import read_request
from undaunted._native import history_faults, repair_history

M = TypeVar("M")
OnBrokenHistory = Literal["repair", "fail"]
REPAIRED = "repaired the history"


@dataclass(frozen=True)
class Faults:
    """What an error blames a history for. Calls and results are paired up whichever that is."""

    error: str
    empty: bool
    reasoning: bool

    @classmethod
    def named_in(cls, error: Exception) -> Faults | None:
        found = history_faults(str(error))
        return None if found is None else cls(str(error), *found)

    def pairs_only(self) -> Faults:
        return replace(self, empty=False, reasoning=False)


def repairs(on_broken_history: str) -> bool:
    if on_broken_history not in ("repair", "fail"):
        raise ValueError(f"on_broken_history must be 'repair' or 'fail', not {on_broken_history!r}")
    return on_broken_history == "repair"


def repaired(
    api: Literal["chat", "responses", "gemini"], request: dict[str, Any], faults: Faults
) -> dict[str, Any] | None:
    """The request without these faults, or `None` if it has none of them."""
    mended = repair_history(api, json.dumps(request).encode(), faults.error, faults.empty, faults.reasoning)
    return None if mended is None else dict(json.loads(mended))


def without_reasoning(messages: list[M], strip: Callable[..., M]) -> list[M]:
    """Signed reasoning is worth keeping, so it goes only if there is no unsigned reasoning to be at fault."""
    without_unsigned = [strip(message, unsigned_only=True) for message in messages]
    if without_unsigned != messages:
        return without_unsigned
    return [strip(message, unsigned_only=False) for message in messages]


def tokens_in(value: object) -> int:
    """The engine's estimate for a part of a history."""
    return read_request(None, {"content": value}).tokens
