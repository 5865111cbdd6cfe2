"""`ResilientTools`: all of a Pydantic AI agent's tools under Undaunted's defaults."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from pydantic_ai import RunContext, Tool, ToolFailed, UserError
from pydantic_ai.capabilities import AbstractCapability
from pydantic_ai.toolsets import AbstractToolset, FunctionToolset, ToolsetTool, WrapperToolset
from typing_extensions import Unpack

from undaunted import ErrorMessage
from undaunted._agent.keywords import ToolOptions
from undaunted._agent.targets import gate_of
from undaunted._agent.tool_call import Raised, ToolCaller
from undaunted.pydantic_ai._tool_call import ToolCall, annotations_of


@dataclass(init=False)
class ResilientTools(AbstractCapability[Any]):
    """A capability that gets an agent's tool calls through failure, and never repeats a write blindly.

    Put it last among the capabilities, so that it wraps the calls alone.

    Args:
        fallbacks: For a tool's name, the functions or tools to try after it, with the same arguments.
        options: Any policy setting, such as `max_retries` or `timeout`, and `safe`, `policy`, `retry_on`,
            `on_failure`, `on_retry`, `on_report`, `single_request`, `deduplicated`, `key`, `verify`, `scope`,
            `labels`, `keep_for`, `store` and `unknown_hold`. A tool is a write unless it is `safe`.
    """

    # A field, so that two of these with other options are not equal.
    _caller: ToolCaller[Tool[Any]]

    def __init__(
        self,
        *,
        fallbacks: Mapping[str, Sequence[Tool[Any] | Callable[..., Any]]] | None = None,
        **options: Unpack[ToolOptions],
    ) -> None:
        super().__init__()
        self._caller = ToolCaller("ResilientTools", options, fallbacks, _as_tool)

    @classmethod
    def get_serialization_name(cls) -> str | None:
        """It has none, since its options hold functions."""
        return None

    def get_wrapper_toolset(self, toolset: AbstractToolset[Any]) -> AbstractToolset[Any]:
        return _Toolset(toolset, self._caller)


@dataclass
class _Toolset(WrapperToolset[Any]):
    caller: ToolCaller[Tool[Any]]

    async def get_tools(self, ctx: RunContext[Any]) -> dict[str, ToolsetTool[Any]]:
        if sum(isinstance(each, ResilientTools) for each in ctx.capabilities.values()) > 1:
            # Each would record a write, and the inner would wait for the outer.
            raise UserError("a run can have only one ResilientTools, which covers all its tools: merge their options")
        tools = await super().get_tools(ctx)
        self.caller.check_names(tools, are_all=False)
        return tools

    async def call_tool(
        self, name: str, tool_args: dict[str, Any], ctx: RunContext[Any], tool: ToolsetTool[Any]
    ) -> Any:
        call = ToolCall(tool_args, ctx)
        is_write = not self.caller.is_safe(name, annotations_of(tool.tool_def))
        # The agent makes its toolsets anew for each run.
        tools = [call.served_by(name, self.wrapped, tool, gate_of(ctx.agent or self.caller, name), is_write=is_write)]
        for fallback in self.caller.fallbacks.get(name, ()):
            toolset = FunctionToolset([fallback])
            for own_name, other in (await toolset.get_tools(ctx)).items():
                tools.append(call.served_by(own_name, toolset, other, gate_of(fallback), is_fallback=True))
        result = await self.caller.call(tools, call.conversation)
        if isinstance(result, Raised):
            raise result.error
        if isinstance(result, ErrorMessage):
            raise ToolFailed(str(result))
        return result


def _as_tool(tool: object) -> Tool[Any]:
    if not isinstance(tool, Tool):
        if not callable(tool):
            raise TypeError(f"a fallback must be a function or a Tool, not {tool!r}")
        return Tool(tool)
    if tool.requires_approval:
        raise ValueError(f"the fallback `{tool.name}` requires approval, which only the tool that was called can get")
    return tool
