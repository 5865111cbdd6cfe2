"""`ResilientLlm`: an ADK model under Undaunted's defaults."""

from __future__ import annotations

import copy
import os
from collections.abc import AsyncGenerator, AsyncIterator, Callable, Mapping, Sequence
from contextlib import AsyncExitStack, aclosing, asynccontextmanager
from dataclasses import replace
from typing import Any, Literal

from google.adk.models import BaseLlm, Gemini, LlmCapabilities, LLMRegistry
from google.adk.models.base_llm_connection import BaseLlmConnection
from google.adk.models.llm_request import LlmRequest
from google.adk.models.llm_response import LlmResponse
from google.genai import types
from pydantic import PrivateAttr
from typing_extensions import Unpack

from undaunted import ErrorMessage, Failure, Policy, Prices, Report, Retry
from undaunted._agent import options, sdk
from undaunted._agent.history import REPAIRED, Faults, OnBrokenHistory, repairs
from undaunted._agent.request import RequestFacts, model_plan, read_request
from undaunted._agent.stream import Hold
from undaunted._agent.targets import gate_of, hosted_model, target_behind
from undaunted._driver import Attempt, Call, Hooks, Plan, Target
from undaunted._options import OnFailure, RetryOn, listed, price_list, warn_if_unpriced
from undaunted._policy import Settings
from undaunted.adk._call_ids import adapt_call_ids
from undaunted.adk._history import mended
from undaunted.adk._private import ModelGroup
from undaunted.adk._responses import Answer, failure_in, usage_in

_GEMINI_URL = "https://generativelanguage.googleapis.com"


class ResilientLlm(ModelGroup):
    """Wraps a model with retries, timeouts, a shared gate and fallbacks. The models themselves are not changed.

    ADK prepares a request by its model's class and attributes, so this passes for its primary: `isinstance` says that
    it is one, and it has that one's attributes.

    Args:
        model: The primary model, or its name.
        fallbacks: Models to try after it.
        policy: Settings over the model preset, as is any other keyword, such as `max_retries` or `timeout`.
        retry_on: Exception types, or a function, that say what to retry in place of the classifier.
        on_failure: `"error"`, the default, raises. `"continue"` gives a response with an `error_code`. A function
            of the exception answers `RETRY`, `GIVE_UP`, text or an `LlmResponse`.
        on_broken_history: `"repair"` mends a history that the model refuses, as for a tool call with no result.
        hold: How much of a stream to hold back, so that it can be retried unseen.
        prices: For a model's name, the prices from which reports work out a cost.
        store: A Redis URL, through which the gates are shared among processes.
    """

    _policy: Policy = PrivateAttr()
    _hooks: Hooks = PrivateAttr()
    _hold: Hold = PrivateAttr()
    _repairs: bool = PrivateAttr()
    _prices: Mapping[str, Prices] = PrivateAttr()
    _store: str | None = PrivateAttr()

    def __init__(
        self,
        model: BaseLlm | str,
        *,
        fallbacks: Sequence[BaseLlm | str] = (),
        policy: Policy | None = None,
        retry_on: RetryOn | None = None,
        on_failure: OnFailure | None = None,
        on_retry: Callable[[Retry], Any] | None = None,
        on_report: Callable[[Report], Any] | None = None,
        on_broken_history: OnBrokenHistory = "repair",
        hold: Literal["tool-calls", "everything"] = "tool-calls",
        prices: Mapping[str, Prices] | None = None,
        store: str | None = None,
        **settings: Unpack[Settings],
    ) -> None:
        if hold not in ("tool-calls", "everything"):
            raise ValueError(f"hold must be 'tool-calls' or 'everything', not {hold!r}")
        fallbacks = listed("fallbacks", fallbacks, "models")
        options.check_model_store("ResilientLlm", store)
        models = [LLMRegistry.new_llm(each) if isinstance(each, str) else each for each in (model, *fallbacks)]
        super().__init__(model=models[0].model)
        self._policy = options.model_policy(policy, settings)
        self._hold = hold
        self._repairs = repairs(on_broken_history)
        self._prices = price_list(prices)
        warn_if_unpriced(self._prices, [each.model for each in models])
        self._store = store
        self._hooks = options.hooks(retry_on, on_retry, on_report, on_failure, for_tools=False)
        # Last, since pydantic sets an attribute by way of `__class__`.
        self._models = models

    @property
    def capabilities(self) -> LlmCapabilities:
        """Those of the primary."""
        return self._models[0].capabilities

    @property  # type: ignore[misc]
    def __class__(self) -> type[BaseLlm]:  # type: ignore[override]
        return self._models[0].__class__ if self._is_built() else type(self)

    def __getattr__(self, name: str) -> Any:
        if name in self.__private_attributes__ or name.startswith("__") or not self._is_built():
            return super().__getattr__(name)  # type: ignore[misc]
        if name == "use_interactions_api" and len(self._models) > 1:
            # ADK would leave the history at the provider, and send only the latest turn, which no fallback could use.
            return False
        return getattr(self._models[0], name)

    def __repr__(self) -> str:
        return f"{type(self).__name__}({', '.join(repr(each.model) for each in self._models)})"

    def _is_built(self) -> bool:
        return bool((getattr(self, "__pydantic_private__", None) or {}).get("_models"))

    async def generate_content_async(
        self, llm_request: LlmRequest, stream: bool = False
    ) -> AsyncGenerator[LlmResponse, None]:
        # One for each target, since a history that one refuses may suit the next.
        requests = [llm_request] * len(self._models)

        def revise(index: int, error: Exception, _: bool) -> bool:
            faults, is_gemini = Faults.named_in(error), isinstance(self._models[index], Gemini)
            contents = mended(requests[index].contents, faults, is_gemini=is_gemini) if faults else None
            if contents is not None:
                requests[index] = requests[index].model_copy(update={"contents": contents})
            return contents is not None

        def send(attempt: Attempt) -> AsyncGenerator[LlmResponse, None]:
            model = self._models[attempt.target_index]
            if requests[attempt.target_index] is not llm_request:
                attempt.changed(REPAIRED)
            request = _snapshot(requests[attempt.target_index], model, is_fallback=attempt.target_index > 0)
            if attempt.target_index > 0 or _uses_interactions(model):
                adapt_call_ids(request.contents, pairs_by_id=not isinstance(model, Gemini) or _uses_interactions(model))
            answer = Answer(attempt, hold=self._hold, streamed=stream, is_adks=_is_adks(model))
            fields = sdk.retry_free_fields(model, answer.hear)
            model = model.model_copy(update=fields) if fields else model
            return answer.over(model.generate_content_async(request, stream))

        targets, facts = [self._target(model) for model in self._models], _facts_of(llm_request)
        # With a `cache_config`, any attempt may make a cache at the provider. An interaction is stored there too.
        stateful = llm_request.cache_config is not None or any(map(_uses_interactions, self._models))
        plan = model_plan(self._policy, targets, facts, streaming=stream, stateful=stateful, store=self._store)
        hooks = replace(self._hooks, adapt=_with_credentials, inspect=failure_in, usage=usage_in)
        call = Call(plan, replace(hooks, revise=revise) if self._repairs else hooks)
        async with aclosing(call.astream(send)) as responses:
            async for response in responses:
                yield _as_response(response)

    @asynccontextmanager
    async def connect(self, llm_request: LlmRequest) -> AsyncIterator[BaseLlmConnection]:
        """Opens a live connection to the first model that accepts. For what happens after that, see `run_live`."""
        resumption = llm_request.live_connect_config.session_resumption
        # A resumption handle means something only to the model that issued it.
        owners = [model for model in self._models if model.model == llm_request.model]
        models = owners[:1] if resumption and resumption.handle and owners else self._models

        async def send(attempt: Attempt) -> BaseLlmConnection:
            model = models[attempt.target_index]
            request = _snapshot(llm_request, model, is_fallback=model is not self._models[0])
            if model is not self._models[0]:
                _resume_as_its_backend_does(request, model)
            connection = await stack.enter_async_context(model.connect(request))
            llm_request.model = request.model
            return connection

        plan = Plan("connect", self._policy, [self._target(m) for m in models], stateful=True, store=self._store)
        async with AsyncExitStack() as stack:
            yield await Call(plan, replace(self._hooks, on_failure=None)).arun(send)

    def _target(self, model: BaseLlm) -> Target:
        """Models at one address with one key share a gate. Where the address is unknown, each object has its own."""
        prices = self._prices.get(model.model)
        if target := target_behind(model, model.model, prices):
            return target
        # Its client is not made here: for a fallback that is never needed, that would look for credentials.
        if type(model) is Gemini and model.client is None:
            return hosted_model(model.model, *_gemini_address(model), prices)
        return Target(model.model, gate_of(getattr(model, "client", None) or model, model.model), prices, model.model)


def _gemini_address(model: Gemini) -> tuple[str, list[object]]:
    """The URL and the keys that google-genai will find for it. A project stands for its key."""
    given, variable = model.client_kwargs or {}, os.environ.get
    http = given.get("http_options")
    url = model.base_url or (http.get("base_url") if isinstance(http, dict) else getattr(http, "base_url", None))
    key = given.get("api_key") or variable("GOOGLE_API_KEY") or variable("GEMINI_API_KEY")
    return url or variable("GOOGLE_GEMINI_BASE_URL") or _GEMINI_URL, [key, given.get("project"), given.get("location")]


def _facts_of(request: LlmRequest) -> RequestFacts:
    options: dict[str, Any] = {"mode": "json", "by_alias": True, "exclude_none": True, "fallback": repr}
    config = request.config.model_dump(include={"tools", "cached_content", "system_instruction"}, **options)
    return read_request("gemini", {**config, "contents": [each.model_dump(**options) for each in request.contents]})


def _is_adks(model: BaseLlm) -> bool:
    return type(model).generate_content_async.__module__.startswith("google.adk.")


def _uses_interactions(model: BaseLlm) -> bool:
    return isinstance(model, Gemini) and model.use_interactions_api


def _resume_as_its_backend_does(request: LlmRequest, model: BaseLlm) -> None:
    """ADK asks for transparent resumption if the primary is on Vertex AI. The Gemini API refuses it."""
    resumption = request.live_connect_config.session_resumption
    if resumption and resumption.handle and isinstance(model, Gemini):
        resumption.transparent = resumption.transparent is not False if model.api_client.vertexai else None


def _with_credentials(error: Exception, failure: Failure) -> Failure:
    """google-genai and ADK lack them with a plain `ValueError`, and a fallback without a key should be passed over."""
    if isinstance(error, ValueError) and str(error).startswith(("No API key", "No Anthropic credential")):
        return Failure("auth", delivery="not_sent", reason="no credentials")
    return failure


def _snapshot(request: LlmRequest, model: BaseLlm, *, is_fallback: bool) -> LlmRequest:
    """A request for one attempt to change as it likes. Tools and HTTP clients are live objects, and stay shared."""
    given = request.config.http_options or types.HttpOptions()
    clients = [value for name, value in given if name.endswith(("client", "client_args"))]
    snapshot = copy.deepcopy(request, {id(each): each for each in (request.tools_dict, *clients)})
    if is_fallback:
        snapshot.model = model.model
        snapshot.cache_metadata = snapshot.previous_interaction_id = None
    # google-genai reads this as one attempt and LiteLLM as no retries; it overrides their clients' settings.
    http = snapshot.config.http_options = snapshot.config.http_options or types.HttpOptions()
    http.retry_options = types.HttpRetryOptions(attempts=0)
    return snapshot


def _as_response(value: object) -> LlmResponse:
    if isinstance(value, LlmResponse):
        return value
    if isinstance(value, ErrorMessage):
        return LlmResponse(error_code="MODEL_CALL_FAILED", error_message=str(value))
    return LlmResponse(content=types.ModelContent(str(value)))
