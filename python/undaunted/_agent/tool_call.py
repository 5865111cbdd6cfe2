"""A tool call, for a framework whose tools are async. The framework's side only runs and describes them."""

from __future__ import annotations

from collections.abc import Awaitable, Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Generic, TypeVar

from undaunted import ErrorMessage, Failure, Report
from undaunted._agent import options
from undaunted._agent.keywords import ToolOptions, settings_among
from undaunted._agent.mentions import Mentions
from undaunted._agent.selection import fallbacks_by_tool, name_of
from undaunted._agent.tools import NOT_RUN, ToolRules, running
from undaunted._agent.writes import MissingArgument, ToolUse, WriteRules
from undaunted._driver import Attempt, Call, Hooks, Target
from undaunted._native import Gate

T = TypeVar("T")


@dataclass(frozen=True)
class Raised:
    """A tool's result that is an exception for its framework to act on, and no failure of ours to recover from."""

    error: Exception


@dataclass(frozen=True)
class NotRun:
    """A result by which a tool asks for approval or for other arguments. It leaves no record, and frees the key."""

    result: Any


@dataclass(frozen=True)
class Candidate:
    """A tool that can serve one call. `run` makes one attempt."""

    name: str
    gate: Gate
    annotations: Mapping[str, Any]
    run: Callable[[], Awaitable[Any]]
    use: Callable[[], ToolUse]
    encode: Callable[[Any], Any]
    """Gives a result's text for the ledger, or `None` if only this process can keep it."""
    decode: Callable[[str], Any]
    timeout: float | None = None
    """The tool's own, if we are to enforce it in its framework's place."""


class ToolCaller(Generic[T]):
    """Calls an agent's tools as the user has declared. `as_tool` makes a framework's tool of each fallback."""

    def __init__(
        self, owner: str, given: ToolOptions, fallbacks: Mapping[str, Iterable[Any]] | None, as_tool: Callable[[Any], T]
    ) -> None:
        policy = options.tool_policy(given.get("policy"), settings_among(owner, given, ToolOptions))
        writes = WriteRules(
            key=given.get("key"),
            verify=given.get("verify"),
            scope=given.get("scope"),
            labels=given.get("labels"),
            store=given.get("store"),
            unknown_hold=given.get("unknown_hold"),
            keep_for=given.get("keep_for"),
        )
        self._rules = ToolRules(
            policy, given.get("safe", ()), given.get("single_request", ()), given.get("deduplicated", ()), writes
        )
        hooks = options.hooks(
            given.get("retry_on"),
            given.get("on_retry"),
            given.get("on_report"),
            given.get("on_failure"),
            for_tools=True,
        )
        self._hooks = self._rules.warning(hooks)
        self.fallbacks = {
            name: list(map(as_tool, each)) for name, each in fallbacks_by_tool("fallbacks", fallbacks).items()
        }
        spare = {name_of(tool) for each in self.fallbacks.values() for tool in each}
        declared = {**self._rules.named_writes, "safe": self._rules.safe.spelt_out}
        unmatched = {option: [name for name in each if name not in spare] for option, each in declared.items()}
        self._mentions = Mentions({**unmatched, "fallbacks": self.fallbacks})

    def check_names(self, tools: Collection[str], *, are_all: bool) -> None:
        """Refuses a name in an option that is none of `tools`, or only warns of it if there may be other tools."""
        (self._mentions.require if are_all else self._mentions.review)(tools)

    def is_safe(self, name: str, annotations: Mapping[str, Any]) -> bool:
        return self._rules.is_safe(name, annotations)

    async def call(self, tools: Sequence[Candidate], conversation: str, on_doubt: Callable[[], object] = tuple) -> Any:
        """Gives a tool's result, a `Raised`, or an `ErrorMessage` for the model."""

        def on_report(report: Report) -> Any:
            if report.outcome == "unknown":
                on_doubt()
            return self._hooks.on_report and self._hooks.on_report(report)

        try:
            result = await self._call(tools, conversation, replace(self._hooks, on_report=on_report), is_fallback=False)
        except MissingArgument as missing:
            return ErrorMessage(missing)
        return result.result if isinstance(result, NotRun) else result

    async def _call(self, tools: Sequence[Candidate], conversation: str, hooks: Hooks, *, is_fallback: bool) -> Any:
        first, rules = tools[0], self._rules
        safe = self.is_safe(first.name, first.annotations)
        has_asked = False

        async def send(attempt: Attempt) -> Any:
            nonlocal has_asked
            tool = tools[attempt.target_index]
            with running(attempt, conversation):
                if safe and rules.is_write_of_its_own(tool.name, tool.annotations):
                    result = await self._call([tool], conversation, Hooks(adapt=hooks.adapt), is_fallback=True)
                else:
                    result = await tool.run()
            has_asked = isinstance(result, NotRun)
            return result

        def on_report(report: Report) -> Any:
            # A question is not the end of the call, nor a failure.
            return None if has_asked or hooks.on_report is None else hooks.on_report(report)

        targets = [Target(tool.name, tool.gate) for tool in tools]
        plan = rules.plan(first.name, targets, safe=safe, is_fallback=is_fallback, timeout=first.timeout)
        write = None if safe else rules.writes.write(first.use(), encode=first.encode, decode=first.decode)
        return await Call(plan, replace(hooks, inspect=None if safe else _not_run, on_report=on_report), write).arun(
            send
        )


def _not_run(result: object) -> Failure | None:
    return NOT_RUN if isinstance(result, NotRun) else None
