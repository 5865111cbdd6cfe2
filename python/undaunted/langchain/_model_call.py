"""A model call under `ResilienceMiddleware`."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any

from langchain.agents.middleware import ModelResponse
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage

from undaunted import GIVE_UP, ErrorMessage, Failure, Policy, Prices, Usage, classify
from undaunted._driver import Attempt, Hooks, Plan
from undaunted._failure import classify_code
from undaunted._options import warn_if_unpriced
from undaunted._stores import Location
from undaunted.langchain import _models
from undaunted.langchain._base import Request, Response, reply_in
from undaunted.langchain._call import CoveredCall
from undaunted.langchain._compaction import Compactor
from undaunted.langchain._fallback import awaits_fallback
from undaunted.langchain._watch import Hold, Watch, unrepaired


@dataclass(frozen=True)
class ModelRules:
    policy: Policy
    fallbacks: list[BaseChatModel]
    compactor: Compactor | None
    hold: Hold
    prices: Mapping[str, Prices]
    store: Location | None


class ModelCall(CoveredCall[Request, Response]):
    def __init__(self, request: Request, rules: ModelRules, hooks: Hooks, *, escalate: bool) -> None:
        self._request = request
        self._rules = rules
        models = [request.model, *rules.fallbacks]
        targets = [_models.target(model, rules.prices) for model in models]
        if rules.prices:
            warn_if_unpriced(rules.prices, [_models.model_name(model) for model in models])
        self._name = targets[0].name
        plan = Plan("model", rules.policy, targets, streaming=_models.will_stream(request.model), store=rules.store)

        def on_failure(error: Exception) -> Any:
            return GIVE_UP if hooks.on_failure is None or awaits_fallback(error) else hooks.on_failure(error)

        repair = self._compact if rules.compactor else None
        own_hooks = replace(hooks, inspect=_inspect, usage=_usage, repair=repair, on_failure=on_failure)
        super().__init__(request.runtime, plan, own_hooks, None, escalate=escalate)

    @contextmanager
    def attempt(self, attempt: Attempt) -> Iterator[Request]:
        request, index = self._request, attempt.target_index
        if index:
            request = _models.redirected(request, self._rules.fallbacks[index - 1])
        with Watch(attempt, self._rules.hold).active():
            yield _models.with_stand_in(request)

    def result(self, value: Any) -> Response:
        if isinstance(value, ModelResponse):
            return unrepaired(value)
        if isinstance(value, ErrorMessage):
            value = AIMessage(str(value), response_metadata={"finish_reason": "error"})
        return ModelResponse(result=[value if isinstance(value, AIMessage) else AIMessage(str(value))])

    def question(self) -> dict[str, Any]:
        return {"model": self._name}

    def _compact(self, error: Exception) -> bool:
        if self._rules.compactor is None or classify(error).kind != "context_too_long":
            return False
        shorter = self._rules.compactor(list(self._request.messages))
        if shorter is None or shorter == self._request.messages:
            return False
        self._request = self._request.override(messages=shorter)
        return True


def _inspect(response: Response) -> Failure | None:
    message = reply_in(response)
    if message is None:
        return None
    metadata = message.response_metadata
    # The finish reason of OpenAI's Responses API says only "incomplete".
    reason = (metadata.get("incomplete_details") or {}).get("reason")
    reason = reason or metadata.get("finish_reason") or metadata.get("stop_reason")
    failure = classify_code(reason) if isinstance(reason, str) else None
    return failure or (classify_code("malformed_tool_use") if message.invalid_tool_calls else None)


def _usage(response: Response) -> Usage | None:
    message = reply_in(response)
    usage = message and message.usage_metadata
    if not usage:
        return None
    cached = usage.get("input_token_details", {}).get("cache_read") or 0
    return Usage(usage["input_tokens"], usage["output_tokens"], cached_input_tokens=cached)
