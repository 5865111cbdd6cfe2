"""Runs `on_tool_error_callback` for a failure that is told to the model. ADK runs it only for one that is raised."""

from __future__ import annotations

import inspect
from collections.abc import Callable
from typing import Any

from google.adk.agents import LlmAgent
from google.adk.tools.base_tool import BaseTool
from google.adk.tools.tool_context import ToolContext

from undaunted import WriteRefused, report_of
from undaunted._agent.hidden import hidden_in


async def offer(
    error: Exception, tool: BaseTool, args: dict[str, Any], context: ToolContext, *, is_agents: bool
) -> object:
    """The first answer of a plugin or, if the call `is_agents` and not a workflow's, of the agent. Else `None`."""
    if not _would_have_been_raised(error):
        return None
    invocation = context.get_invocation_context()
    answer: object = await invocation.plugin_manager.run_on_tool_error_callback(
        tool=tool, tool_args=args, tool_context=context, error=error
    )
    agent = invocation.agent
    for callback in agent.canonical_on_tool_error_callbacks if is_agents and isinstance(agent, LlmAgent) else ():
        if answer is None:
            answer = await _call(callback, tool=tool, args=args, tool_context=context, error=error)
    return answer


def _would_have_been_raised(error: Exception) -> bool:
    """Not so an error that one of ADK's own tools catches, nor the ledger's refusal of a repeat."""
    report = report_of(error)
    if isinstance(error, WriteRefused) and report and report.attempt_count == 0:
        return False
    return all(hidden_in(each) is None for each in (error, error.__cause__) if each)


async def _call(callback: Callable[..., object], **arguments: object) -> object:
    """ADK passes the arguments by name, or in order if the callback names them otherwise."""
    try:
        inspect.signature(callback).bind(**arguments)
    except (TypeError, ValueError):
        answer = callback(*arguments.values())
    else:
        answer = callback(**arguments)
    return await answer if inspect.isawaitable(answer) else answer
