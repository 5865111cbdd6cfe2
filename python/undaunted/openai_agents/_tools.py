"""`resilient_tools`: an agent's function tools and MCP tools under Undaunted's defaults."""

from __future__ import annotations

import copy
import inspect
import warnings
from collections.abc import Awaitable, Callable, Iterable, Mapping, Sequence
from typing import Any, TypeGuard, TypeVar, get_args, get_origin, overload

from agents import Agent, FunctionTool, RunContextWrapper, Tool
from agents.tool_context import ToolContext
from typing_extensions import Unpack

from undaunted._agent.keywords import ToolOptions
from undaunted._agent.targets import gate_of
from undaunted._agent.tool_call import ToolCaller
from undaunted._native import Gate
from undaunted._options import listed
from undaunted.openai_agents._conversation import Conversation, note_history
from undaunted.openai_agents._tool_call import ToolCall, annotations_of, is_the_sdks, name_of

A = TypeVar("A", bound=Agent[Any])
Fallbacks = Mapping[str, Sequence[FunctionTool]] | None

_TOOL_CLASSES = tuple(get_origin(kind) or kind for kind in get_args(Tool))


@overload
def resilient_tools(tools: A, *, fallbacks: Fallbacks = None, **options: Unpack[ToolOptions]) -> A: ...
@overload
def resilient_tools(
    tools: Iterable[Tool], *, fallbacks: Fallbacks = None, **options: Unpack[ToolOptions]
) -> list[Tool]: ...
def resilient_tools(tools: Any, *, fallbacks: Fallbacks = None, **options: Unpack[ToolOptions]) -> Any:
    """Wraps a list of tools, or gives a copy of an agent in which its MCP servers' tools are wrapped too.

    The originals are not changed. What is no function tool, or is already wrapped, is passed on as it is.

    Args:
        fallbacks: For a tool's name, the function tools to try after it, with the same arguments.
        options: Any policy setting, such as `max_retries` or `timeout`, and `safe`, `policy`, `retry_on`,
            `on_failure`, `on_retry`, `on_report`, `single_request`, `deduplicated`, `key`, `verify`, `scope`,
            `labels`, `keep_for`, `store` and `unknown_hold`. A tool is a write unless it is `safe`.
    """
    caller = ToolCaller("resilient_tools", options, fallbacks, _as_fallback)
    agent = tools if isinstance(tools, Agent) else None
    given = agent.tools if agent else listed("tools", tools, "tools")
    for tool in given:
        if not isinstance(tool, _TOOL_CLASSES):
            raise TypeError(f"expected a tool, not {tool!r}. Decorate a function with @function_tool first")
    names = [name_of(tool) for tool in given if _needs_wrapping(tool)]
    if not (agent and agent.mcp_servers):
        caller.check_names(names, are_all=True)
    wrapped = [_wrap(tool, caller, gate_of(tool)) if _needs_wrapping(tool) else tool for tool in given]
    if agent is None:
        return wrapped
    if _is_handed_back_to(agent):
        warnings.warn(
            f"a handoff leads back to the original of the agent `{agent.name}`, whose tools are not protected. "
            "Protect the agent first, and give the other agents the copy that resilient_tools returns",
            stacklevel=2,
        )

    class Protected(type(agent)):  # type: ignore[misc]
        async def get_mcp_tools(self, run_context: RunContextWrapper[Any]) -> list[Tool]:
            # A handoff's filter may remove the references before any tool is called.
            note_history(run_context)
            listing = await super().get_mcp_tools(run_context)
            caller.check_names([*names, *map(name_of, listing)] if listing else [], are_all=False)
            # A server's tools are made anew for each turn.
            return [
                _wrap(tool, caller, gate_of(caller, name_of(tool))) if _needs_wrapping(tool) else tool
                for tool in listing
            ]

    Protected.__name__ = Protected.__qualname__ = type(agent).__name__
    protected = copy.copy(agent)
    protected.__class__ = Protected
    protected.tools = wrapped
    return protected


def _is_handed_back_to(agent: Agent[Any]) -> bool:
    seen, waiting = set(), list(agent.handoffs)
    while waiting:
        if isinstance(other := waiting.pop(), Agent) and id(other) not in seen:
            seen.add(id(other))
            waiting += other.handoffs
    return id(agent) in seen


def _needs_wrapping(tool: object) -> TypeGuard[FunctionTool]:
    """A write that was wrapped twice would wait for itself."""
    return isinstance(tool, FunctionTool) and type(tool.on_invoke_tool) is not _Invoker


def _wrap(tool: FunctionTool, caller: ToolCaller[FunctionTool], gate: Gate) -> FunctionTool:
    tools = [(tool, gate), *((other, gate_of(other)) for other in caller.fallbacks.get(name_of(tool), ()))]
    wrapped = copy.copy(tool)
    wrapped.on_invoke_tool = _Invoker(tool, lambda context, text: ToolCall(tool, context, text).run(caller, tools))
    if tool.timeout_seconds is not None and not caller.is_safe(name_of(tool), annotations_of(tool)):
        wrapped.timeout_error_function = _timed_out(tool)
    return wrapped


class _Invoker:
    """Passes for the SDK's invoker, which the runner asks to validate arguments before `needs_approval` sees them."""

    def __init__(self, tool: FunctionTool, invoke: Callable[[ToolContext[Any], str], Awaitable[Any]]) -> None:
        self._original, self._invoke = tool.on_invoke_tool, invoke

    async def __call__(self, context: ToolContext[Any], arguments: str) -> Any:
        return await self._invoke(context, arguments)

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        return self._original.__class__ if is_the_sdks(self._original) else type(self)

    def __getattr__(self, name: str) -> Any:
        # One of the special names would have a copy of the tool take the original invoker back.
        if name == "_original" or name.startswith("__"):
            raise AttributeError(name)
        return getattr(self._original, name)

    def __reduce__(self) -> tuple[Any, ...]:
        return object.__new__, (type(self),), vars(self)


def _timed_out(tool: FunctionTool) -> Callable[[Any, Exception], Awaitable[str]]:
    """The runner times a tool from outside, and its message would invite the model to repeat the write."""

    async def message(context: ToolContext[Any], error: Exception) -> str:
        own = tool.timeout_error_function(context, error) if tool.timeout_error_function else str(error)
        conversation = Conversation(name_of(tool), context)
        conversation.remember()
        return conversation.referenced(
            f"Error: outcome unknown: `{name_of(tool)}` may yet take effect, so it must not be repeated. "
            f"{await own if inspect.isawaitable(own) else own}"
        )

    return message


def _as_fallback(tool: object) -> FunctionTool:
    if not _needs_wrapping(tool):
        raise TypeError(f"a fallback must be a function tool that is not wrapped, not {tool!r}")
    if tool.needs_approval or tool.tool_input_guardrails or tool.tool_output_guardrails:
        raise ValueError(
            f"the fallback `{tool.name}` needs approval or has guardrails, which the runner applies only to the tool "
            "that the model called. Put them on that tool"
        )
    return tool
