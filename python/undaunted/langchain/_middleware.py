"""`ResilienceMiddleware`: an agent's model and tools under Undaunted's defaults."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

from langchain.agents.middleware import ToolCallRequest
from langchain_core.language_models import BaseChatModel
from langchain_core.tools import BaseTool
from typing_extensions import Unpack

from undaunted import Policy, Prices, Report, Retry
from undaunted._agent import options
from undaunted._agent.history import OnBrokenHistory, repairs
from undaunted._agent.mentions import Mentions
from undaunted._agent.selection import Names, fallbacks_by_tool
from undaunted._agent.stream import Hold, check_hold
from undaunted._agent.tools import ToolRules
from undaunted._agent.writes import Labels, MissingArgument, PerTool, Scope, WriteRules
from undaunted._options import OnFailure, RetryOn, listed, price_list
from undaunted._policy import Duration, Settings
from undaunted._spelling import nearest, suggestion
from undaunted.langchain._base import (
    AsyncModelHandler,
    AsyncToolHandler,
    Middleware,
    ModelHandler,
    Request,
    Response,
    ToolHandler,
    ToolResult,
    tool_error,
    tool_name,
)
from undaunted.langchain._compaction import Compactor, drop_oldest
from undaunted.langchain._made_at import stamp, unstamped
from undaunted.langchain._model_call import ModelCall, ModelRules
from undaunted.langchain._models import resolve
from undaunted.langchain._tool_call import ToolCall

Tools = Iterable[BaseTool | str]


class ResilienceMiddleware(Middleware):
    """Gets an agent's model calls and tool calls through failure, and never repeats a write blindly.

    Put it last in the list, so that it wraps the calls alone.

    Args:
        safe: Tools that are harmless to repeat, as tools, names or globs. Any other is a write.
        tools: The tools to cover. By default, all.
        models: Whether to cover model calls.
        fallbacks: Models to try after the agent's own.
        tool_fallbacks: For a tool's name, the tools to try after it, with the same arguments.
        policy: Settings for both models and tools, as is any other keyword, such as `max_retries` or `timeout`.
        model_policy: Settings for models alone. They win over the shared ones, as do those in `tool_policy`.
        retry_on: Exception types, or a function, that say what to retry in place of the classifier.
        on_failure: `"error"` raises. `"continue"` tells the model. A function of the exception answers `RETRY`,
            `GIVE_UP`, `DEFAULT` or a value. By default a tool's failure is told to the model, while a bug or a
            model's failure is raised.
        escalate: Ask a person, by LangGraph interrupt, before giving up.
        compact: Shorten a history that is too long for the model: `True`, or a function of the messages.
        on_broken_history: `"repair"` mends a history that the model refuses, as for a tool call with no result.
        hold: How much of a stream to hold back, so that it can be retried unseen.
        single_request: Writes that make one request, so that a refusal shows that nothing happened.
        deduplicated: Writes whose receiver drops repeats of their key.
        key: For a write's name, a function from its arguments to its key.
        verify: For a write's name, a function of its arguments that says whether it happened.
        scope: The calls among which a key names one write: a name, or a function that gives one, such as a
            tenant's. By default, one thread.
        labels: Names and values, or a function that gives them, by which a person can find a write.
        keep_for: How long a write's result is kept, and its key names it. By default, 24 hours.
        store: Where writes are recorded: a file or a Redis URL. Redis also shares the gates among processes.
        unknown_hold: How long an unknown outcome holds back the model's repeats.
        prices: For a model's name, the prices from which reports work out a cost.
    """

    def __init__(
        self,
        *,
        safe: Tools = (),
        tools: Tools | None = None,
        models: bool = True,
        fallbacks: Sequence[BaseChatModel | str] = (),
        tool_fallbacks: Mapping[str, Sequence[BaseTool]] | None = None,
        policy: Policy | None = None,
        model_policy: Policy | None = None,
        tool_policy: Policy | None = None,
        retry_on: RetryOn | None = None,
        on_failure: OnFailure | None = None,
        on_retry: Callable[[Retry], Any] | None = None,
        on_report: Callable[[Report], Any] | None = None,
        escalate: bool = False,
        compact: bool | Compactor = False,
        on_broken_history: OnBrokenHistory = "repair",
        hold: Hold = "tool-calls",
        single_request: Tools = (),
        deduplicated: Tools = (),
        key: PerTool | None = None,
        verify: PerTool | None = None,
        scope: Scope | None = None,
        labels: Labels | None = None,
        keep_for: Duration | None = None,
        store: str | os.PathLike[str] | None = None,
        unknown_hold: Duration | None = None,
        prices: Mapping[str, Prices] | None = None,
        **settings: Unpack[Settings],
    ) -> None:
        super().__init__()
        check_hold(hold)
        if isinstance(fallbacks, Mapping):
            raise TypeError("fallbacks is a list of models; a tool's fallbacks go in tool_fallbacks")
        self._tool_fallbacks = fallbacks_by_tool("tool_fallbacks", tool_fallbacks)
        for name, others in self._tool_fallbacks.items():
            if not all(isinstance(other, BaseTool) for other in others):
                raise TypeError(f"tool_fallbacks[{name!r}] must be a list of LangChain tools")

        self._covered = Names("tools", "*" if tools is None else tools)
        self._covers_models = models
        self._escalate = escalate
        self._model_hooks = options.hooks(retry_on, on_retry, on_report, on_failure, for_tools=False)
        self._tool_hooks = options.hooks(retry_on, on_retry, on_report, on_failure, for_tools=True)
        self._model_rules = ModelRules(
            policy=options.model_policy(policy, settings, model_policy),
            fallbacks=[resolve(model) for model in listed("fallbacks", fallbacks, "models")],
            compactor=drop_oldest if compact is True else compact or None,
            repairs=repairs(on_broken_history),
            hold=hold,
            prices=price_list(prices),
            store=store,
        )
        chosen = options.tool_policy(policy, settings, tool_policy)
        writes = WriteRules(
            key=key,
            verify=verify,
            scope=scope,
            labels=labels,
            store=store,
            unknown_hold=unknown_hold,
            keep_for=keep_for,
        )
        self._tool_rules = ToolRules(chosen, safe, single_request, deduplicated, writes)
        self._spare_tools = {tool.name for others in self._tool_fallbacks.values() for tool in others}
        named = {**self._tool_rules.named_writes, "tool_fallbacks": self._tool_fallbacks}
        self._refuse_uncovered(named)
        self._mentions = Mentions({**named, "tools": self._covered.spelt_out, "safe": self._tool_rules.safe.spelt_out})

    def wrap_model_call(self, request: Request, handler: ModelHandler) -> Response:
        call = self._model_call(request := unstamped(request))
        return stamp(call.run(handler) if call else handler(request), self._may_write)

    async def awrap_model_call(self, request: Request, handler: AsyncModelHandler) -> Response:
        call = self._model_call(request := unstamped(request))
        return stamp(await (call.arun(handler) if call else handler(request)), self._may_write)

    def wrap_tool_call(self, request: ToolCallRequest, handler: ToolHandler) -> ToolResult:
        try:
            call = self._tool_call(request)
            return call.run(handler) if call else handler(request)
        except MissingArgument as missing:
            return tool_error(request, str(missing))

    async def awrap_tool_call(self, request: ToolCallRequest, handler: AsyncToolHandler) -> ToolResult:
        try:
            call = self._tool_call(request)
            return await (call.arun(handler) if call else handler(request))
        except MissingArgument as missing:
            return tool_error(request, str(missing))

    def _may_write(self, name: str) -> bool:
        return name in self._covered and (name not in self._tool_rules.safe or name in self._tool_fallbacks)

    def _refuse_uncovered(self, named: Mapping[str, Iterable[str]]) -> None:
        for option, names in named.items():
            for name in names:
                if name not in self._covered and (option == "tool_fallbacks" or name not in self._spare_tools):
                    meant = nearest(name, self._covered.spelt_out)
                    raise ValueError(f"`{option}` names `{name}`, which `tools` does not cover{suggestion(meant)}")

    def _model_call(self, request: Request) -> ModelCall | None:
        # A middleware is never told its agent's tools, and first sees them here.
        if names := {tool.name for tool in request.tools if isinstance(tool, BaseTool)}:
            self._mentions.review(names | self._spare_tools)
        if not self._covers_models or ModelCall.is_under_way(request.runtime):
            return None
        return ModelCall(request, self._model_rules, self._model_hooks, escalate=self._escalate)

    def _tool_call(self, request: ToolCallRequest) -> ToolCall | None:
        name = tool_name(request)
        if name not in self._covered or ToolCall.is_under_way(request.runtime):
            return None
        fallbacks = self._tool_fallbacks.get(name, [])
        return ToolCall(request, fallbacks, self._tool_rules, self._tool_hooks, escalate=self._escalate)
