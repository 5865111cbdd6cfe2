"""A tool's result in the ledger, from where it may go to a later call."""

from __future__ import annotations

import base64
from dataclasses import replace
from typing import Any

from langchain_core.messages import ToolMessage
from langgraph.checkpoint.serde.jsonplus import JsonPlusSerializer
from langgraph.types import Command

from undaunted._driver.write import plain_result

# Marks the results that we stored, as against what a person gave to `undaunted resolve`.
_OURS = "langchain "
# A stored result may go to a later call, under another id.
_ANY_CALL = "*"
# By default it imports and calls whatever a record names, which would let a writer to the store run code here.
_serializer = JsonPlusSerializer(allowed_msgpack_modules=None)


def encode(call_id: str | None, result: Any) -> str:
    kind, data = _serializer.dumps_typed(edited(result, call_id, tool_call_id=_ANY_CALL, id=None))
    return f"{_OURS}{kind} {base64.b64encode(data).decode()}"


def decode(call_id: str | None, stored: str) -> Any:
    if not stored.startswith(_OURS):
        return plain_result(stored)
    kind, _, data = stored.removeprefix(_OURS).partition(" ")
    return edited(_serializer.loads_typed((kind, base64.b64decode(data))), _ANY_CALL, tool_call_id=call_id)


def edited(value: Any, call_id: str | None, **fields: Any) -> Any:
    """A tool's result, with `fields` set on the message in it that answers `call_id`."""
    if isinstance(value, ToolMessage):
        return value.model_copy(update=fields) if value.tool_call_id == call_id else value
    if isinstance(value, list):
        return [edited(item, call_id, **fields) for item in value]
    if isinstance(value, Command) and isinstance(value.update, dict) and "messages" in value.update:
        return replace(value, update={**value.update, "messages": edited(value.update["messages"], call_id, **fields)})
    return value
