"""A tool's result in the ledger, with the actions that it took, which are part of that result."""

from __future__ import annotations

import json
from typing import Any

from google.adk.events import EventActions
from google.adk.tools.tool_context import ToolContext
from pydantic_core import to_json

from undaunted._driver.write import plain_result

# Marks the results that we stored, as against what a person gave to `undaunted resolve`.
_OURS = "adk "
# The state has a place of its own, and a request that has been answered must not be made again.
_NOT_REPLAYED = {"state_delta", "requested_auth_configs", "requested_tool_confirmations"}


def encode(context: ToolContext, result: Any) -> str:
    actions = context.actions.model_dump(exclude=_NOT_REPLAYED, exclude_defaults=True)
    # Without actions it has the form that release 0.1 reads.
    parts = [result, context.actions.state_delta, *filter(None, [actions])]
    return _OURS + to_json(parts, fallback=str, bytes_mode="base64").decode()


def decode(context: ToolContext, stored: str) -> Any:
    if not stored.startswith(_OURS):
        return plain_result(stored)
    result, state, *rest = json.loads(stored.removeprefix(_OURS))
    context.state.update(state)
    actions = EventActions.model_validate(rest[0] if rest else {})
    for name in actions.model_fields_set:
        setattr(context.actions, name, getattr(actions, name))
    return result
