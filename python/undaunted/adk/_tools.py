"""`resilient_tools`: ADK tools and toolsets under Undaunted's defaults."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, cast

from google.adk.agents import LlmAgent
from google.adk.agents.readonly_context import ReadonlyContext
from google.adk.models.llm_request import LlmRequest
from google.adk.tools.base_tool import BaseTool
from google.adk.tools.base_toolset import BaseToolset
from google.adk.tools.function_tool import FunctionTool
from google.adk.tools.tool_context import ToolContext
from google.adk.workflow import BaseNode
from typing_extensions import Unpack

from undaunted import Policy, Report, Retry
from undaunted._agent import options
from undaunted._agent.mentions import Mentions
from undaunted._agent.selection import fallbacks_by_tool
from undaunted._agent.tools import ToolRules
from undaunted._agent.writes import Labels, PerTool, Scope, WriteRules
from undaunted._options import OnFailure, RetryOn
from undaunted._policy import Duration, Settings
from undaunted.adk._tool_call import ToolRunner
from undaunted.adk._twins import twin

Tool = BaseTool | BaseNode | Callable[..., Any]
Selection = Iterable[Tool | str]


def resilient_tools(
    tools: Iterable[Tool | BaseToolset],
    *,
    safe: Selection = (),
    fallbacks: Mapping[str, Sequence[Tool]] | None = None,
    policy: Policy | None = None,
    retry_on: RetryOn | None = None,
    on_failure: OnFailure | None = None,
    on_retry: Callable[[Retry], Any] | None = None,
    on_report: Callable[[Report], Any] | None = None,
    single_request: Selection = (),
    deduplicated: Selection = (),
    key: PerTool | None = None,
    verify: PerTool | None = None,
    scope: Scope | None = None,
    labels: Labels | None = None,
    keep_for: Duration | None = None,
    store: str | os.PathLike[str] | None = None,
    unknown_hold: Duration | None = None,
    **settings: Unpack[Settings],
) -> list[Any]:
    """Wraps functions, tools, toolsets and workflow nodes for an agent's `tools`. The originals are not changed.

    Args:
        safe: Tools that are harmless to repeat, as tools, names or globs. Any other is a write.
        fallbacks: For a tool's name, the tools to try after it, with the same arguments.
        policy: Settings over the tool preset, as is any other keyword, such as `max_retries` or `timeout`.
            A sync function leaves the event loop for a thread only if a time limit is set here.
        retry_on: Exception types, or a function, that say what to retry in place of the classifier.
        on_failure: `"error"` raises. `"continue"` tells the model. A function of the exception answers `RETRY`,
            `GIVE_UP`, `DEFAULT` or a result. By default a failure is told to the model, while a bug is raised.
        single_request: Writes that make one request, so that a refusal shows that nothing happened.
        deduplicated: Writes whose receiver drops repeats of their key.
        key: For a write's name, a function from its arguments to its key.
        verify: For a write's name, a function of its arguments that says whether it happened.
        scope: The calls among which a key names one write: a name, or a function that gives one, such as a
            tenant's. By default, one session.
        labels: Names and values, or a function that gives them, by which a person can find a write.
        keep_for: How long a write's result is kept, and its key names it. By default, 24 hours.
        store: Where writes are recorded: a file or a Redis URL. Redis also shares the gates among processes.
        unknown_hold: How long an unknown outcome holds back the model's repeats.
    """
    if isinstance(tools, BaseTool | BaseToolset | BaseNode) or callable(tools):
        raise TypeError("resilient_tools takes a list; for one tool, pass [tool]")
    chosen = options.tool_policy(policy, settings)
    writes = WriteRules(
        key=key, verify=verify, scope=scope, labels=labels, store=store, unknown_hold=unknown_hold, keep_for=keep_for
    )
    rules = ToolRules(chosen, safe, single_request, deduplicated, writes)
    hooks = options.hooks(retry_on, on_retry, on_report, on_failure, for_tools=True)
    others = {name: list(map(_as_tool, each)) for name, each in fallbacks_by_tool("fallbacks", fallbacks).items()}
    asked = {**(policy.settings if policy else {}), **settings}
    uses_threads = any(asked.get(name) and getattr(chosen, name) for name in ("timeout", "deadline", "hedge_after"))

    def wrap(tool: BaseTool, toolset: BaseToolset | None = None) -> BaseTool:
        return ToolRunner([tool, *others.get(tool.name, ())], toolset, rules, hooks, uses_threads=uses_threads).wrapped

    given = [tool if isinstance(tool, BaseToolset) else _as_tool(tool) for tool in tools]
    names = {tool.name for tool in given if isinstance(tool, BaseTool)}
    unlisted = {id(tool) for tool in given if isinstance(tool, BaseToolset)}
    spare = {tool.name for each in others.values() for tool in each}
    declared = {**rules.named_writes, "safe": rules.safe.spelt_out}
    unmatched = {option: [name for name in each if name not in spare] for option, each in declared.items()}
    mentions = Mentions({**unmatched, "fallbacks": others})
    if not unlisted:
        mentions.require(names)

    def wrap_listing(listing: list[BaseTool], toolset: BaseToolset) -> list[BaseTool]:
        names.update(tool.name for tool in listing)
        unlisted.discard(id(toolset))
        if not unlisted:
            mentions.review(names)
        return [wrap(tool, toolset) for tool in listing]

    return [_wrap_toolset(tool, wrap_listing) if isinstance(tool, BaseToolset) else wrap(tool) for tool in given]


def _as_tool(tool: Tool) -> BaseTool:
    if isinstance(tool, BaseNode):
        # The class that makes a tool of a node is private, but an agent applies it to what it is given.
        given: list[Any] = [tool]
        tool = cast(BaseTool, LlmAgent(name="undaunted", tools=given).tools[0])
    if isinstance(tool, BaseTool):
        return tool
    if not callable(tool):
        raise TypeError(f"expected a function, a tool, a toolset or a workflow node, not {tool!r}")
    return FunctionTool(tool)


def _wrap_toolset(toolset: BaseToolset, wrap: Callable[[list[BaseTool], BaseToolset], list[BaseTool]]) -> BaseToolset:
    async def get_tools(readonly_context: ReadonlyContext | None = None) -> list[BaseTool]:
        return wrap(await toolset.get_tools_with_prefix(readonly_context), toolset)

    async def process_llm_request(*, tool_context: ToolContext, llm_request: LlmRequest) -> None:
        before = dict(llm_request.tools_dict)
        await toolset.process_llm_request(tool_context=tool_context, llm_request=llm_request)
        # A toolset may register its tools itself, as the one for computer use does.
        if added := {name: tool for name, tool in llm_request.tools_dict.items() if tool is not before.get(name)}:
            llm_request.tools_dict.update(zip(added, wrap(list(added.values()), toolset), strict=True))

    listing = {"get_tools": get_tools, "get_tools_with_prefix": get_tools}
    return twin(toolset, **listing, process_llm_request=process_llm_request, close=toolset.close)
