"""A model call under `ResilienceMiddleware`."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any

from langchain.agents.middleware import ModelResponse
from langchain.agents.structured_output import StructuredOutputValidationError
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage

from undaunted import GIVE_UP, ErrorMessage, Failure, Policy, Prices, Usage
from undaunted._agent.history import REPAIRED, Faults
from undaunted._agent.request import model_plan
from undaunted._agent.stream import Hold, judge
from undaunted._classify import classify_for
from undaunted._driver import Attempt, Hooks, Rejected
from undaunted._failure import classified
from undaunted._options import warn_if_unpriced
from undaunted._stores import Location
from undaunted.langchain import _models
from undaunted.langchain._answers import checked, describe
from undaunted.langchain._base import Request, Response, reply_in
from undaunted.langchain._call import CoveredCall
from undaunted.langchain._compaction import Compactor
from undaunted.langchain._fallback import awaits_fallback
from undaunted.langchain._history import mended
from undaunted.langchain._observer import AttemptObserver, observers, unrepaired
from undaunted.langchain._request import facts_of


@dataclass(frozen=True)
class ModelRules:
    policy: Policy
    fallbacks: list[BaseChatModel]
    compactor: Compactor | None
    repairs: bool
    hold: Hold
    prices: Mapping[str, Prices]
    store: Location | None


class ModelCall(CoveredCall[Request, Response]):
    def __init__(self, request: Request, rules: ModelRules, hooks: Hooks, *, escalate: bool) -> None:
        self._rules = rules
        self._models = [request.model, *rules.fallbacks]
        # One for each target, since a history that is too long for one may suit the next.
        self._requests = [request] * len(self._models)
        self._changes: dict[int, dict[str, None]] = {}
        targets = [_models.target(model, rules.prices) for model in self._models]
        if rules.prices:
            warn_if_unpriced(rules.prices, [_models.model_name(model) for model in self._models])
        self._name = targets[0].name
        facts = facts_of(request, request.model)
        # A fallback may have hosted tools of its own.
        self._is_lone_write = [False] + [
            not facts.is_write and facts_of(request, model, with_history=False).is_write for model in rules.fallbacks
        ]
        streaming, stateful = _models.will_stream(request.model), any(self._is_lone_write)
        plan = model_plan(rules.policy, targets, facts, streaming=streaming, stateful=stateful, store=rules.store)

        def on_failure(error: Exception) -> Any:
            return GIVE_UP if hooks.on_failure is None or awaits_fallback(error) else hooks.on_failure(error)

        revise = self._revise if rules.compactor or rules.repairs else None
        own_hooks = replace(
            hooks, adapt=_behind_parser, inspect=_inspect, usage=_usage, revise=revise, on_failure=on_failure
        )
        super().__init__(request.runtime, plan, own_hooks, None, escalate=escalate)

    @contextmanager
    def attempt(self, attempt: Attempt) -> Iterator[Request]:
        index = attempt.target_index
        request = _models.redirected(self._requests[index], self._models[index]) if index else self._requests[0]
        for change in self._changes.get(index, ()):
            attempt.changed(change)
        if self._is_lone_write[index]:
            attempt.signal("write_began")
        try:
            with AttemptObserver(attempt, self._rules.hold, asks_again=True).active(), self._questions.attempt():
                yield _models.with_stand_in(request)
        except Exception as error:
            if self._is_lone_write[index] and not isinstance(error, Rejected):
                _doubt_if_delivered(error)
            raise

    def answered(self, value: Response) -> Response:
        response = self.result(value)
        if message := reply_in(response):
            attempt = observers()[-1].attempt
            attempt.headers(message.response_metadata.get("headers"))
            checked(message, attempt)
        return response

    def result(self, value: Any) -> Response:
        if isinstance(value, ModelResponse):
            return unrepaired(value)
        if isinstance(value, ErrorMessage):
            value = AIMessage(str(value), response_metadata={"finish_reason": "error"})
        return ModelResponse(result=[value if isinstance(value, AIMessage) else AIMessage(str(value))])

    def question(self) -> dict[str, Any]:
        return {"model": self._name}

    def _revise(self, index: int, error: Exception, is_too_long: bool) -> bool:
        request, rules = self._requests[index], self._rules
        if is_too_long:
            revised = rules.compactor(list(request.messages)) if rules.compactor else None
        else:
            faults = Faults.named_in(error) if rules.repairs else None
            revised = mended(request.messages, faults) if faults else None
        if revised is None or revised == request.messages:
            return False
        self._requests[index] = request.override(messages=revised)
        self._changes.setdefault(index, {})["shortened the history" if is_too_long else REPAIRED] = None
        return True


def _doubt_if_delivered(error: Exception) -> None:
    failure = classify_for(error, model=True)
    if failure.delivery == "unknown":
        classified(error, replace(failure, action="stop", circumstance="in_doubt"))


def _behind_parser(error: Exception, failure: Failure) -> Failure:
    """An answer that is empty or aborted fails the agent's `response_format` before we see it."""
    found = judge(describe(error.ai_message), None) if isinstance(error, StructuredOutputValidationError) else None
    if found is None or found.circumstance == "answered":
        return failure
    return replace(found, circumstance="bad_sample") if found.circumstance == "suspect" else found


def _inspect(response: Response) -> Failure | None:
    message = reply_in(response)
    return None if message is None else judge(describe(message), None)


def _usage(response: Response) -> Usage | None:
    message = reply_in(response)
    usage = message and message.usage_metadata
    if not usage:
        return None
    cached = usage.get("input_token_details", {}).get("cache_read") or 0
    return Usage(usage["input_tokens"], usage["output_tokens"], cached_input_tokens=cached)
