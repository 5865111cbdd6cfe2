"""The drop-ins for LangChain's `ToolRetryMiddleware` and `ModelRetryMiddleware`."""

from __future__ import annotations

import warnings
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, Literal

from langchain.agents.middleware import ModelResponse, ToolCallRequest
from langchain_core.exceptions import ModelError
from langchain_core.messages import AIMessage
from langchain_core.tools import BaseTool
from langgraph.errors import is_invalid_resume

from undaunted import GIVE_UP, Policy, classify, report_of
from undaunted._agent.selection import name_of
from undaunted._agent.targets import gate_of
from undaunted._driver import Attempt, Call, Hooks, Plan, Target, in_doubt
from undaunted._native import Gate
from undaunted._options import RetryOn, listed, predicate
from undaunted._policy import STREAM_LIMITS, Duration, warn_if_set, warn_if_ungated
from undaunted.langchain import _models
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
from undaunted.langchain._fallback import GAVE_UP, awaits_fallback, counted
from undaunted.langchain._interrupts import Questions
from undaunted.langchain._observer import AttemptObserver, unrepaired

OnFailure = Literal["error", "continue"] | Callable[[Exception], str]

_OLD_NAMES = {"raise": "error", "return_message": "continue"}


def retry_by_default(error: Exception) -> bool:
    return error.is_retryable if isinstance(error, ModelError) else True


def drop_in_policy(max_retries: int, longest_delay: float, **settings: Any) -> Policy:
    """A policy that `max_retries` alone ends, unless a server asks for waits far beyond the user's own."""
    max_wait = (max_retries + 1) * max(longest_delay, 60)
    limits: dict[str, Any] = {"timeout": None, "max_wait": max_wait, "max_slow_retries": max_retries}
    return Policy.tool(max_retries=max_retries, **(limits | settings))


def drop_in_hooks(retries: Callable[[Exception], bool], on_failure: Callable[[Exception], Any] | None = None) -> Hooks:
    """Hooks under which `retries` alone says what is retried. A failure keeps its wait hint."""
    return Hooks(
        adapt=lambda _, failure: replace(failure, circumstance=counted(failure)),
        retry_on=retries,
        on_failure=on_failure,
    )


class _RetryMiddleware(Middleware):
    def __init__(
        self,
        *,
        max_retries: int = 2,
        retry_on: RetryOn = retry_by_default,
        on_failure: OnFailure = "continue",
        backoff_factor: float = 2.0,
        initial_delay: float = 1.0,
        max_delay: float = 60.0,
        jitter: bool = True,
        timeout: Duration | None = None,
        gate: bool | str = False,
        **settings: Any,
    ) -> None:
        super().__init__()
        self.max_retries = max_retries
        self.retry_on = retry_on
        self.on_failure = on_failure
        self.backoff_factor = backoff_factor
        self.initial_delay = initial_delay
        self.max_delay = max_delay
        self.jitter = jitter
        self._gate = gate
        self._settings = {"timeout": timeout, **settings}
        for name in ("max_retries", "initial_delay", "max_delay", "backoff_factor"):
            if getattr(self, name) < 0:
                raise ValueError(f"{name} must be >= 0")
        if not callable(on_failure) and on_failure not in ("error", "continue"):
            raise ValueError(f"on_failure must be 'error', 'continue' or a function, not {on_failure!r}")
        predicate(retry_on)
        chosen = self._policy().settings
        if not gate:
            warn_if_ungated(type(self).__name__, chosen)

    def _policy(self) -> Policy:
        """Read at each call, as the attributes are public and may be changed."""
        return drop_in_policy(
            self.max_retries,
            self.max_delay,
            backoff_factor=self.backoff_factor,
            initial_delay=min(self.initial_delay, self.max_delay),
            max_delay=self.max_delay,
            jitter="proportional" if self.jitter else "none",
            **self._settings,
        )

    def _call(self, target: Target, give_up: Callable[[Exception, str], object], *, streaming: bool = False) -> Call:
        """`give_up` makes the answer for `on_failure`, from the error and LangChain's words for it."""
        if self._gate is not True:
            target = Target(target.name, Gate(self._gate) if self._gate else None, None, target.model, target.origin)
        retry_on = predicate(self.retry_on)
        rejected = False

        def retries(error: Exception) -> bool:
            nonlocal rejected
            rejected = is_invalid_resume(error) or not retry_on(error)
            out_of_credit = self.retry_on is retry_by_default and classify(error).kind == "quota_exhausted"
            return not (rejected or out_of_credit)

        def on_failure(error: Exception) -> object:
            report = report_of(error)
            if rejected or report is None or self.on_failure == "error":
                return GIVE_UP
            attempts = f"{report.attempt_count} attempt{'' if report.attempt_count == 1 else 's'}"
            return give_up(error, f"{attempts} with {type(error).__name__}: {error}")

        return Call(
            Plan(target.name, self._policy(), [target], streaming=streaming), drop_in_hooks(retries, on_failure)
        )


class ToolRetryMiddleware(_RetryMiddleware):
    """Retries failed tool calls. Every tool counts as safe to repeat, so this does not prevent double charges.

    Takes the arguments of LangChain's class of this name, and obeys a server's wait hints.

    Args:
        timeout: How long one attempt may take. No limit by default.
        gate: `True` shares what is learned among all callers of a tool; a name shares that gate.
        **settings: Any other policy setting, such as `max_wait`.
    """

    def __init__(
        self,
        *,
        max_retries: int = 2,
        tools: Sequence[BaseTool | str] | None = None,
        retry_on: RetryOn = retry_by_default,
        on_failure: OnFailure = "continue",
        backoff_factor: float = 2.0,
        initial_delay: float = 1.0,
        max_delay: float = 60.0,
        jitter: bool = True,
        timeout: Duration | None = None,
        gate: bool | str = False,
        **settings: Any,
    ) -> None:
        current: Any = _OLD_NAMES.get(on_failure, on_failure) if isinstance(on_failure, str) else on_failure
        if current != on_failure:
            message = f"on_failure={on_failure!r} is deprecated; write on_failure={current!r}"
            warnings.warn(message, DeprecationWarning, stacklevel=2)
        super().__init__(
            max_retries=max_retries,
            retry_on=retry_on,
            on_failure=current,
            backoff_factor=backoff_factor,
            initial_delay=initial_delay,
            max_delay=max_delay,
            jitter=jitter,
            timeout=timeout,
            gate=gate,
            **settings,
        )
        warn_if_set(type(self).__name__, settings, STREAM_LIMITS, "a tool gives its answer whole")
        self._tool_filter = None if tools is None else [name_of(tool) for tool in listed("tools", tools, "tools")]

    def wrap_tool_call(self, request: ToolCallRequest, handler: ToolHandler) -> ToolResult:
        call, questions = self._tool_call(request), Questions()

        def send(_: Attempt) -> ToolResult:
            with questions.attempt():
                return handler(request)

        return call.run(send) if call else handler(request)

    async def awrap_tool_call(self, request: ToolCallRequest, handler: AsyncToolHandler) -> ToolResult:
        call, questions = self._tool_call(request), Questions()

        async def send(_: Attempt) -> ToolResult:
            with questions.attempt():
                return await handler(request)

        return await (call.arun(send) if call else handler(request))

    def _tool_call(self, request: ToolCallRequest) -> Call | None:
        name = tool_name(request)
        if self._tool_filter is not None and name not in self._tool_filter:
            return None

        def give_up(error: Exception, account: str) -> ToolResult:
            if callable(self.on_failure):
                return tool_error(request, self.on_failure(error))
            advice = "It may have taken effect, so do not repeat it" if in_doubt(error) else "Please try again"
            return tool_error(request, f"Tool '{name}' failed after {account}. {advice}.")

        return self._call(Target(name, gate_of(request.tool) if request.tool else None), give_up)


class ModelRetryMiddleware(_RetryMiddleware):
    """Retries failed model calls, with the SDK's own retries off, until part of an answer has been streamed.

    Takes the arguments of LangChain's class of this name, and obeys a server's wait hints.

    Args:
        timeout: How long one attempt may take. No limit by default.
        gate: `True` shares what is learned among all callers of a model; a name shares that gate.
        **settings: Any other policy setting, such as `max_wait`.
    """

    def wrap_model_call(self, request: Request, handler: ModelHandler) -> Response:
        single, questions = _models.with_stand_in(request), Questions()

        def send(attempt: Attempt) -> Response:
            with AttemptObserver(attempt).active(), questions.attempt():
                return unrepaired(handler(single))

        return self._model_call(request).run(send)

    async def awrap_model_call(self, request: Request, handler: AsyncModelHandler) -> Response:
        single, questions = _models.with_stand_in(request), Questions()

        async def send(attempt: Attempt) -> Response:
            with AttemptObserver(attempt).active(), questions.attempt():
                return unrepaired(await handler(single))

        return await self._model_call(request).arun(send)

    def _model_call(self, request: Request) -> Call:
        return self._call(_models.target(request.model), self._give_up, streaming=_models.will_stream(request.model))

    def _give_up(self, error: Exception, account: str) -> object:
        if awaits_fallback(error):
            return GIVE_UP
        text = self.on_failure(error) if callable(self.on_failure) else GAVE_UP + account
        return ModelResponse(result=[AIMessage(text)])
