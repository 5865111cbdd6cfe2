"""How an agent's tools are called: which are safe, and under what plan."""

from __future__ import annotations

import warnings
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import replace
from math import inf
from typing import Any, Literal

from undaunted import Failure, Policy, Report
from undaunted._agent.context import setting
from undaunted._agent.selection import Names
from undaunted._agent.writes import WriteRules
from undaunted._driver import Attempt, Hooks, Plan, Target
from undaunted._driver.write import running_write, write_key

# MCP's annotations, as the wire and as its Python SDK spell them.
_SAFE_HINTS = ("readOnlyHint", "idempotentHint", "read_only_hint", "idempotent_hint")
_WRITE_HINTS = {"readOnlyHint": False, "read_only_hint": False, "destructiveHint": True, "destructive_hint": True}

NOT_RUN = Failure("invalid_request", delivery="not_sent", circumstance="not_applied", reason="the tool was not run")
"""The framework turned the call down. Its message must not stand as the result of the write, and hold its key."""

delegated_scope: ContextVar[str | None] = ContextVar("undaunted_delegated_scope", default=None)
"""Inside a tool, its caller's scope. A subagent starts afresh for each task, and would repeat an unknown write."""


class Paused(Exception):
    """Carries what a tool gave when it stopped to ask something. Like any interrupt, it suspends a write."""

    def __init__(self, outcome: Any) -> None:
        self.outcome = outcome


@contextmanager
def running(attempt: Attempt, scope: str | None) -> Iterator[None]:
    """Lets the tool read its write's key with `current_key()`, and a subagent in it take on `scope`."""
    innermost = running_write.get() if attempt.key is None else attempt
    with setting(write_key, attempt.key), setting(running_write, innermost), setting(delegated_scope, scope):
        yield


class ToolRules:
    """What the user has declared about an agent's tools."""

    def __init__(
        self,
        policy: Policy,
        safe: Iterable[object],
        single_request: Iterable[object],
        deduplicated: Iterable[object],
        writes: WriteRules,
    ) -> None:
        self.policy = policy
        self.safe = Names("safe", safe)
        self.single_request = Names("single_request", single_request)
        self.deduplicated = Names("deduplicated", deduplicated)
        self.writes = writes
        self._warned: set[str] = set()

    @property
    def named_writes(self) -> dict[str, Iterable[str]]:
        """The names that each option about writes spells out."""
        return {
            "single_request": self.single_request.spelt_out,
            "deduplicated": self.deduplicated.spelt_out,
            "key": self.writes.key,
            "verify": self.writes.verify,
            "scope": self.writes.scope,
        }

    def is_safe(self, name: str, annotations: Mapping[str, Any]) -> bool:
        if name in self.safe:
            return True
        return not self._is_declared_write(name) and any(annotations.get(hint) is True for hint in _SAFE_HINTS)

    def is_write_of_its_own(self, name: str, annotations: Mapping[str, Any]) -> bool:
        """Whether a safe tool's fallback is declared a write. Otherwise it is taken to be as safe as that tool."""
        is_annotated = any(annotations.get(hint) is value for hint, value in _WRITE_HINTS.items())
        return (self._is_declared_write(name) or is_annotated) and not self.is_safe(name, annotations)

    def plan(
        self, name: str, targets: list[Target], *, safe: bool, is_fallback: bool = False, timeout: float | None = None
    ) -> Plan:
        """With `is_fallback`, the plan is for one attempt of a safe call, which has the gate and does the retrying.

        `timeout` is the tool's own, which holds if it is shorter than the policy's.
        """
        store, policy, deduplicated = self.writes.store, self.policy, name in self.deduplicated
        if timeout is not None and timeout < (policy.timeout or inf):
            policy = policy.replace(timeout=timeout)
        if safe:
            return Plan(name, policy, targets, store=store)
        if is_fallback:
            # Only this call may send the write again while it is in doubt.
            policy, targets = policy if deduplicated else policy.replace(max_retries=0), [Target(name)]
        effect: Literal["single_request", "write"] = "single_request" if name in self.single_request else "write"
        return Plan(name, policy, targets, effect=effect, deduplicated=deduplicated, store=store)

    def warning(self, hooks: Hooks) -> Hooks:
        """`hooks`, which also say how to declare a tool safe, the first time that being a write costs it a retry."""

        def on_report(report: Report) -> Any:
            self._warn_if_undeclared(report)
            return hooks.on_report(report) if hooks.on_report else None

        return replace(hooks, on_report=on_report)

    def _warn_if_undeclared(self, report: Report) -> None:
        name = report.operation
        is_undeclared = report.write is not None and not self._is_declared_write(name)
        transient = any(attempt.failure and attempt.failure.action == "retry" for attempt in report.attempts)
        if report.outcome == "unknown" and transient and is_undeclared and name not in self._warned:
            self._warned.add(name)
            warnings.warn(
                f"{name} was not retried, because a tool counts as a write unless declared otherwise. "
                f"If repeating it is harmless, pass safe=[{name!r}]",
                stacklevel=1,
            )

    def _is_declared_write(self, name: str) -> bool:
        declarations = (self.single_request, self.deduplicated, self.writes.key, self.writes.verify, self.writes.scope)
        return any(name in names for names in declarations)
