"""A tool and its fallbacks, with a result object in place of an exception."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from functools import lru_cache, partial
from time import perf_counter
from typing import Any, TypeAlias

from undaunted._classify import passes_through
from undaunted._driver import Attempt, Call, Hooks, Plan, Target
from undaunted._errors import ToolCallError, describe
from undaunted._failure import KINDS, Failure
from undaunted._options import listed, predicate
from undaunted._policy import Policy, seconds
from undaunted._report import Retry
from undaunted._wrappers import Form, conform

Tool: TypeAlias = tuple[str, Callable[..., Any]]


@dataclass
class ToolCallResult:
    """How a call went, counted over the tool and all its fallbacks."""

    success: bool
    tool_used: str | None = None
    result: Any = None
    attempts: int = 0
    total_latency_ms: float = 0.0
    errors: list[str] = field(default_factory=list)


class ResilientToolExecutor:
    """Runs tools under a timeout, retries them, and then tries their fallbacks in order.

    Retry number n, from 0, waits exactly `min(base_delay * 2**n, max_delay)` seconds. Timeouts, network errors,
    429 and 5xx are retried, unless `is_retryable` or a `ToolCallError` says otherwise. Tools are taken to be
    safe to repeat, and calls share nothing.
    """

    def __init__(
        self,
        max_retries: int = 3,
        base_delay: float = 0.5,
        max_delay: float = 8.0,
        timeout: float | None = 10.0,
        is_retryable: Callable[[Exception], bool] | None = None,
    ) -> None:
        self.max_retries = max_retries
        self.base_delay = base_delay
        self.max_delay = max_delay
        self.timeout = timeout
        self.is_retryable = is_retryable
        # Bad arguments are refused here, not at the first call.
        self._policy()
        self._rule()

    async def execute(self, /, primary: Tool, fallbacks: Iterable[Tool] | None = None, **kwargs: Any) -> ToolCallResult:
        """Calls `primary`, a `(name, function)` pair, with `kwargs`; then each fallback, until one succeeds."""
        started = perf_counter()
        tools = [_checked(tool) for tool in (primary, *listed("fallbacks", fallbacks, "(name, function) pairs"))]
        outcome = ToolCallResult(success=False)
        rule = self._rule()

        async def attempt_tool(attempt: Attempt) -> Any:
            outcome.attempts = attempt.number
            outcome.tool_used, function = tools[attempt.target_index]
            return await function(**kwargs)

        def note(retry: Retry) -> None:
            outcome.errors.append(_message(retry.target, retry.error))

        plan = Plan(tools[0][0], self._policy(), [Target(name) for name, _ in tools])
        call = Call(plan, Hooks(adapt=partial(_judge, rule), on_retry=note))
        try:
            outcome.result = await call.arun(attempt_tool)
            outcome.success = True
        except Exception as error:
            report = call.report()
            if passes_through(error) or report.outcome not in ("failure", "unknown"):
                raise
            outcome.errors.append(_message(report.attempts[-1].target, report.errors[-1]))
            outcome.tool_used = None
        outcome.total_latency_ms = (perf_counter() - started) * 1000
        return outcome

    def _policy(self) -> Policy:
        return _policy(self.max_retries, self.base_delay, self.max_delay, self.timeout)

    def _rule(self) -> Callable[[Exception], bool] | None:
        return None if self.is_retryable is None else predicate(self.is_retryable)


@lru_cache(maxsize=64)
def _policy(max_retries: int, base_delay: float, max_delay: float, timeout: float | None) -> Policy:
    return Policy(
        max_retries=max_retries,
        max_slow_retries=max_retries,
        initial_delay=seconds("base_delay", base_delay),
        max_delay=max_delay,
        jitter="none",
        timeout=timeout,
        max_wait=None,
        fall_back_on=KINDS,
    )


def _judge(rule: Callable[[Exception], bool] | None, error: Exception, failure: Failure) -> Failure:
    if rule is not None:
        retry = rule(error)
    elif isinstance(error, ToolCallError):
        retry = error.retryable
    elif failure.status is not None:
        retry = failure.status in (408, 429) or failure.status >= 500
    else:
        retry = failure.action == "retry"
    # The waits are exact, so a target's hint does not lengthen them.
    return replace(failure, action="retry" if retry else "stop", wait_hint=None, circumstance=None)


def _message(tool: str, error: Exception) -> str:
    return f"{tool}: {error.message if isinstance(error, ToolCallError) else describe(error)}"


def _checked(tool: Tool) -> Tool:
    match tool:
        case (str() as name, function) if callable(function):
            return name, conform(function, Form(is_async=True, is_stream=False))
    raise TypeError(f"a tool must be a (name, function) pair, not {tool!r}")
