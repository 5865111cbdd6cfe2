"""A tool's result in the ledger, from where it may go to a later call."""

from __future__ import annotations

import json
from typing import Any

from pydantic import TypeAdapter
from pydantic_ai import CallDeferred, ModelRetry, ToolFailed, ToolReturn
from pydantic_core import to_json

from undaunted._agent.tool_call import Raised
from undaunted._driver.write import plain_result

# Marks the results that we stored, as against what a person gave to `undaunted resolve`.
_OURS = "pydantic-ai "
_RETURNS: TypeAdapter[ToolReturn[Any]] = TypeAdapter(ToolReturn)
# For each exception that is a tool's answer, the attribute from which it can be made again.
_ANSWERS: dict[type[Exception], str] = {CallDeferred: "metadata", ModelRetry: "message", ToolFailed: "message"}


def encode(result: Any) -> str | None:
    if not isinstance(result, Raised):
        kind, value = ("ToolReturn", result) if isinstance(result, ToolReturn) else ("value", ToolReturn(result))
        return f"{_OURS}{kind} {_RETURNS.dump_json(value, by_alias=True, warnings=False).decode()}"
    error = result.error
    name = _ANSWERS.get(type(error))
    return name and f"{_OURS}{type(error).__name__} {to_json(getattr(error, name)).decode()}"


def decode(stored: str) -> Any:
    if not stored.startswith(_OURS):
        return plain_result(stored)
    kind, _, text = stored.removeprefix(_OURS).partition(" ")
    for error in _ANSWERS:
        if error.__name__ == kind:
            return Raised(error(json.loads(text)))
    result = _RETURNS.validate_json(text)
    return result.return_value if kind == "value" else result
