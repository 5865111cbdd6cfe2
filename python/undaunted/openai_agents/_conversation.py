"""Which conversation a tool call belongs to. The SDK shows a tool its run and that run's input, but not its session."""

from __future__ import annotations

import re
import uuid
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any

from agents import RunContextWrapper
from agents.tool_context import ToolContext

from undaunted._agent.tools import delegated_scope
from undaunted._agent.writes import is_unique
from undaunted.openai_agents._private import first_call_id

_RUN = "agents run "
_REFERENCE = re.compile(r"\(Reference: run-([0-9a-f]{32})-([0-9a-f]{6})\)\Z")

calling: ContextVar[Conversation | None] = ContextVar("undaunted_calling", default=None)
"""Inside a tool, that call's conversation."""


class Conversation:
    """One tool call's part in it. A result that has a reference makes later runs part of the same conversation."""

    def __init__(self, tool: str, context: ToolContext[Any]) -> None:
        self.scope = _scope_of(tool, context)
        self.needs_reference = False
        self._call_id = context.tool_call_id
        self._outer = calling.get()

    def remember(self) -> None:
        """A session keeps none of a subagent's items, so the calls around this one need the reference too."""
        self.needs_reference = True
        if self._outer:
            self._outer.remember()

    def referenced(self, result: str) -> str:
        if not (self.needs_reference and self.scope.startswith(_RUN)):
            return result
        return f"{result} (Reference: run-{self.scope.removeprefix(_RUN)}-{_check(self._call_id)})"


@dataclass
class _Run:
    """What must not change when a handoff filters the run's input, or when a subagent starts afresh."""

    earlier: str | None = None
    """The run that the history refers to."""
    by_tool: dict[str, str] = field(default_factory=dict)


def note_history(context: RunContextWrapper[Any]) -> _Run:
    # The usage is the one object that a run shares with its subagents, and hands on to its `RunState`.
    run: _Run = vars(context.usage).setdefault("_undaunted_run", _Run())
    run.earlier = run.earlier or next(filter(None, map(_reference_in, context.turn_input)), None)
    return run


def _scope_of(tool: str, context: ToolContext[Any]) -> str:
    if scope := delegated_scope.get():
        return scope
    if group := context.run_config and context.run_config.group_id:
        return f"agents group {group}"
    run = note_history(context)
    # Only the first call's id is still there once the run's state has been saved as JSON.
    first = first_call_id(context)
    own = _digest(first) if first and is_unique(first) else next(iter(run.by_tool.values()), uuid.uuid4().hex)
    return _RUN + run.by_tool.setdefault(tool, run.earlier or own)


def _reference_in(item: Any) -> str | None:
    output = item.get("output") if item.get("type") == "function_call_output" else None
    found = _REFERENCE.search(output[-80:]) if isinstance(output, str) else None
    # Another tool's result may quote a reference, as when it reads somebody else's ticket.
    return found[1] if found and found[2] == _check(str(item.get("call_id"))) else None


def _check(call_id: str) -> str:
    return _digest(call_id)[:6]


def _digest(call_id: str) -> str:
    return uuid.uuid5(uuid.NAMESPACE_OID, call_id).hex
