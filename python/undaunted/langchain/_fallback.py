"""The drop-in for LangChain's `ModelFallbackMiddleware`."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import replace
from typing import Any, NoReturn

from langchain_core.language_models import BaseChatModel

from undaunted import Failure, Policy, report_of
from undaunted._agent.context import setting
from undaunted._driver import Attempt, Call, Hooks, Plan, Target
from undaunted._failure import Circumstance
from undaunted._options import RetryOn, predicate
from undaunted._policy import Duration, warn_if_ungated
from undaunted.langchain import _models
from undaunted.langchain._base import AsyncModelHandler, Middleware, ModelHandler, Request, Response, reply_in
from undaunted.langchain._interrupts import Questions
from undaunted.langchain._observer import AttemptObserver, unrepaired

GAVE_UP = "Model call failed after "


class ModelFallbackMiddleware(Middleware):
    """Tries each of these models once, in order, when the agent's own fails.

    Takes the arguments of LangChain's class of this name. It also acts outside a `ModelRetryMiddleware`
    whose `on_failure` would hide the error, and never once part of an answer has been streamed.

    Args:
        timeout: How long each model may take. No limit by default.
        gate: Share what is learned about each model, and pass over one that is down.
        **settings: Any other policy setting, such as `cooldown`.
    """

    def __init__(
        self,
        first_model: str | BaseChatModel,
        *additional_models: str | BaseChatModel,
        fallback_on: RetryOn = (Exception,),
        timeout: Duration | None = None,
        gate: bool = False,
        **settings: Any,
    ) -> None:
        super().__init__()
        self.models = [_models.resolve(model) for model in (first_model, *additional_models)]
        self.fallback_on = fallback_on
        self._gate = gate
        self._policy = Policy.tool(max_retries=0, timeout=timeout, switch_after=0).replace(**settings)
        predicate(fallback_on)
        if not gate:
            warn_if_ungated(type(self).__name__, settings)

    def wrap_model_call(self, request: Request, handler: ModelHandler) -> Response:
        chain = _Chain(self, request)

        def send(attempt: Attempt) -> Response:
            with chain.link(attempt) as link:
                return link.checked(handler(link.request))

        return chain.call.run(send)

    async def awrap_model_call(self, request: Request, handler: AsyncModelHandler) -> Response:
        chain = _Chain(self, request)

        async def send(attempt: Attempt) -> Response:
            with chain.link(attempt) as link:
                return link.checked(await handler(link.request))

        return await chain.call.arun(send)


def counted(failure: Failure) -> Circumstance | None:
    """A drop-in counts every failure alike, as LangChain does. Still, a fault of ours is not the target's."""
    return "local" if failure.circumstance == "local" else None


def awaits_fallback(error: Exception) -> bool:
    """Whether a fallback further out would try another model, if `error` were raised to it."""
    link = _link.get()
    return link is not None and link.would_move_on(error)


class _Chain:
    """One request's way through the models."""

    def __init__(self, middleware: ModelFallbackMiddleware, request: Request) -> None:
        self.request = request
        self.models = [request.model, *middleware.models]
        self.accepts = predicate(middleware.fallback_on)
        self._questions = Questions()
        self._own_error: Exception | None = None
        targets = [_models.target(model) for model in self.models]
        targets = targets if middleware._gate else [Target(it.name, model=it.model, origin=it.origin) for it in targets]
        hooks = Hooks(adapt=self._adapt, on_failure=_raise_last)
        self.call = Call(
            Plan("model", middleware._policy, targets, streaming=_models.will_stream(request.model)), hooks
        )

    @contextmanager
    def link(self, attempt: Attempt) -> Iterator[_Link]:
        index = attempt.target_index
        try:
            request = _models.redirected(self.request, self.models[index]) if index else self.request
        except Exception as error:
            self._own_error = error
            raise
        link = _Link(self, attempt, _models.with_stand_in(request, sdk_retries=True))
        with link.observer.active(), setting(_link, link), self._questions.attempt():
            yield link

    def _adapt(self, error: Exception, failure: Failure) -> Failure:
        if error is self._own_error or not self.accepts(error):
            return Failure("other")
        return replace(
            failure, action="retry" if failure.action == "retry" else "switch", circumstance=counted(failure)
        )


class _Link:
    """The attempt on one model."""

    def __init__(self, chain: _Chain, attempt: Attempt, request: Request) -> None:
        self.request = request
        self.observer = AttemptObserver(attempt)
        self._accepts = chain.accepts
        self._is_last = attempt.target_index == len(chain.models) - 1
        self._outer = _link.get()

    def would_move_on(self, error: Exception) -> bool:
        if not self._is_last and not self.observer.is_shown and self._accepts(error):
            return True
        return self._outer is not None and self._outer.would_move_on(error)

    def checked(self, response: Response) -> Response:
        """Raises the error behind the apology that LangChain's own `ModelRetryMiddleware` returns."""
        message = reply_in(response)
        apology = message is not None and message.text.startswith(GAVE_UP)
        if apology and isinstance(self.observer.error, Exception) and self.would_move_on(self.observer.error):
            raise self.observer.error
        return unrepaired(response)


def _raise_last(error: Exception) -> NoReturn:
    """LangChain raises the last model's error, where the engine would lead with the first's."""
    report = report_of(error)
    raise report.errors[-1] if report and report.errors else error


_link: ContextVar[_Link | None] = ContextVar("undaunted_fallback", default=None)
