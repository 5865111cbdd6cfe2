"""How an agent's tools are called: which are safe, and what a write needs to be recorded."""

from __future__ import annotations

import warnings
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import replace
from fnmatch import fnmatchcase
from functools import partial
from typing import Any, Literal, NoReturn, TypeVar

from undaunted import Failure, Policy, Report
from undaunted._agent.context import setting
from undaunted._driver import Attempt, Hooks, Plan, Target, Write
from undaunted._driver.write import write_key
from undaunted._options import check_store, listed
from undaunted._policy import Duration, seconds
from undaunted._stores import Location

# MCP's annotations, as the wire and as its Python SDK spell them.
_SAFE_HINTS = ("readOnlyHint", "idempotentHint", "read_only_hint", "idempotent_hint")

NOT_RUN = Failure("invalid_request", delivery="not_sent", circumstance="not_applied", reason="the tool was not run")
"""The framework turned the call down. Its message must not stand as the result of the write, and hold its key."""

delegated_scope: ContextVar[str | None] = ContextVar("undaunted_delegated_scope", default=None)
"""Inside a tool, its caller's scope. A subagent starts afresh for each task, and would repeat an unknown write."""

T = TypeVar("T")

PerTool = Mapping[str, Callable[[dict[str, Any]], Any]]


def name_of(tool: object) -> str:
    name = tool if isinstance(tool, str) else getattr(tool, "name", None) or getattr(tool, "__name__", None)
    if not isinstance(name, str):
        raise TypeError(f"expected a tool or its name, not {tool!r}")
    return name


class Paused(Exception):
    """Carries what a tool gave when it stopped to ask something. Like any interrupt, it suspends a write."""

    def __init__(self, outcome: Any) -> None:
        self.outcome = outcome


class MissingArgument(Exception):
    """The model left out an argument that the write's key is made from. The message is for the model."""


class _Arguments(dict[str, Any]):
    """As the model gave them: the framework has not checked them yet."""

    def __missing__(self, name: str) -> NoReturn:
        raise MissingArgument(f"Error: the tool was not run, because it needs the argument `{name}`.")


@contextmanager
def running(attempt: Attempt, scope: str | None) -> Iterator[None]:
    """Lets the tool read its write's key with `current_key()`, and a subagent in it take on `scope`."""
    with setting(write_key, attempt.key), setting(delegated_scope, scope):
        yield


def _per_tool(option: str, functions: PerTool | None) -> PerTool:
    if functions is not None and not (isinstance(functions, Mapping) and all(map(callable, functions.values()))):
        raise TypeError(f"`{option}` must map a tool's name to a function of its arguments, not {functions!r}")
    return {name_of(tool): function for tool, function in (functions or {}).items()}


def fallbacks_by_tool(option: str, fallbacks: Mapping[str, Iterable[T]] | None) -> dict[str, list[T]]:
    if not isinstance(fallbacks, Mapping | None):
        raise TypeError(f"`{option}` must map a tool's name to a list of tools, not be a {type(fallbacks).__name__}")
    by_name = {name_of(tool): others for tool, others in (fallbacks or {}).items()}
    return {name: listed(f"{option}[{name!r}]", others, "tools") for name, others in by_name.items()}


class Names:
    """A selection of tools, given as tools, names or glob patterns."""

    def __init__(self, option: str, tools: Iterable[object] | str) -> None:
        given = [tools] if isinstance(tools, str) else listed(option, tools, "tools, names or globs")
        self._patterns = [name_of(tool) for tool in given]
        self.spelt_out = [tool for tool in given if isinstance(tool, str) and set(tool).isdisjoint("*?[")]

    def __contains__(self, name: str) -> bool:
        return any(fnmatchcase(name, pattern) for pattern in self._patterns)


class ToolRules:
    """What the user has declared about an agent's tools."""

    def __init__(
        self,
        policy: Policy,
        safe: Iterable[object],
        single_request: Iterable[object],
        deduplicated: Iterable[object],
        key: PerTool | None,
        verify: PerTool | None,
        store: Location | None,
        unknown_hold: Duration | None,
    ) -> None:
        check_store(store)
        self.policy = policy
        self.safe = Names("safe", safe)
        self.single_request = Names("single_request", single_request)
        self.deduplicated = Names("deduplicated", deduplicated)
        self.key = _per_tool("key", key)
        self.verify = _per_tool("verify", verify)
        self.store = store
        self.unknown_hold = None if unknown_hold is None else seconds("unknown_hold", unknown_hold)
        self._warned: set[str] = set()

    @property
    def named_writes(self) -> dict[str, Iterable[str]]:
        """The names that each option about writes spells out."""
        return {
            "single_request": self.single_request.spelt_out,
            "deduplicated": self.deduplicated.spelt_out,
            "key": self.key,
            "verify": self.verify,
        }

    def is_safe(self, name: str, annotations: Mapping[str, Any]) -> bool:
        if name in self.safe:
            return True
        return not self._is_declared_write(name) and any(annotations.get(hint) is True for hint in _SAFE_HINTS)

    def plan(self, name: str, targets: list[Target], *, safe: bool) -> Plan:
        if safe:
            return Plan(name, self.policy, targets, store=self.store)
        effect: Literal["single_request", "write"] = "single_request" if name in self.single_request else "write"
        return Plan(name, self.policy, targets, effect=effect, deduplicated=name in self.deduplicated, store=self.store)

    def write(
        self,
        name: str,
        arguments: dict[str, Any],
        *,
        scope: str,
        call_id: str | None,
        encode: Callable[[Any], str],
        decode: Callable[[str], Any],
    ) -> Write:
        return Write(
            name,
            arguments,
            key=self._key_of(name, arguments),
            scope=scope,
            call_id=call_id,
            store=self.store,
            verify=partial(self.verify[name], arguments) if name in self.verify else None,
            encode=encode,
            decode=decode,
            unknown_hold=self.unknown_hold,
        )

    def _key_of(self, name: str, arguments: dict[str, Any]) -> str | None:
        key = self.key[name](_Arguments(arguments)) if name in self.key else None
        # "None" or "" as a key would make all such calls one write.
        return None if key is None else str(key) or None

    def warning(self, hooks: Hooks) -> Hooks:
        """`hooks`, which also say how to declare a tool safe, the first time that being a write costs it a retry."""

        def on_report(report: Report) -> Any:
            self._warn_if_undeclared(report)
            return hooks.on_report(report) if hooks.on_report else None

        return replace(hooks, on_report=on_report)

    def _warn_if_undeclared(self, report: Report) -> None:
        name = report.operation
        declared = self._is_declared_write(name)
        transient = any(attempt.failure and attempt.failure.action == "retry" for attempt in report.attempts)
        if report.outcome == "unknown" and transient and not declared and name not in self._warned:
            self._warned.add(name)
            warnings.warn(
                f"{name} was not retried, because a tool counts as a write unless declared otherwise. "
                f"If repeating it is harmless, pass safe=[{name!r}]",
                stacklevel=1,
            )

    def _is_declared_write(self, name: str) -> bool:
        return any(name in names for names in (self.single_request, self.deduplicated, self.key, self.verify))
