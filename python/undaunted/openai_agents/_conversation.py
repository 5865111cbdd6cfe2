"""Which conversation a tool call belongs to. The SDK shows a tool its run and that run's input, but not its session."""

from __future__ import annotations

import re
import uuid
import weakref

from agents.tool_context import ToolContext

from undaunted._agent.tools import delegated_scope
from undaunted.openai_agents._private import first_call_id

_RUN = "agents run "
_REFERENCE = re.compile(r"\(Reference: run-([0-9a-f]{32})\)")
# Some servers count their calls instead, so that two runs have the same ids.
_RANDOM_ID = re.compile(r"([a-z0-9]+[_-])*([A-Za-z0-9]{20,}|[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12})")

# By the id of the one object that all of a run's contexts share, which is its usage.
_runs: dict[int, str] = {}


def conversation_of(context: ToolContext[object]) -> str:
    if scope := delegated_scope.get():
        return scope
    if group := context.run_config and context.run_config.group_id:
        return f"agents group {group}"
    results = (item.get("output") for item in context.turn_input if item.get("type") == "function_call_output")
    earlier = next(filter(None, (_REFERENCE.search(result) for result in results if isinstance(result, str))), None)
    return _RUN + (earlier[1] if earlier else _run_of(context))


def with_reference(message: str, conversation: str) -> str:
    """Marks a message about a write, so that a later run with it in its history is part of the same conversation."""
    return f"{message} (Reference: run-{conversation.removeprefix(_RUN)})" if conversation.startswith(_RUN) else message


def call_id_of(context: ToolContext[object]) -> str:
    call_id = context.tool_call_id
    return call_id if _RANDOM_ID.fullmatch(call_id) else f"{_run_of(context)} {call_id}"


def _run_of(context: ToolContext[object]) -> str:
    if (first := first_call_id(context)) and _RANDOM_ID.fullmatch(first):
        return uuid.uuid5(uuid.NAMESPACE_OID, first).hex
    key = id(context.usage)
    if key not in _runs:
        weakref.finalize(context.usage, _runs.pop, key, None)
    return _runs.setdefault(key, uuid.uuid4().hex)
