"""`ResilientModel`: a Pydantic AI model under Undaunted's defaults."""

from __future__ import annotations

import asyncio
from collections.abc import AsyncGenerator, Sequence
from contextlib import AsyncExitStack, aclosing, asynccontextmanager
from contextvars import ContextVar
from dataclasses import replace
from typing import Any, cast

from pydantic_ai import RunContext
from pydantic_ai.messages import ModelMessage, ModelResponse, TextPart
from pydantic_ai.models import CompletedStreamedResponse, Model, ModelRequestParameters, StreamedResponse, infer_model
from pydantic_ai.models.wrapper import WrapperModel
from pydantic_ai.settings import ModelSettings
from typing_extensions import Self, Unpack

from undaunted import ErrorMessage
from undaunted._agent.keywords import ModelOptions
from undaunted._agent.model_call import Answer, ModelCall, ModelRules
from undaunted._driver import Attempt
from undaunted._options import listed, warn_if_unpriced
from undaunted.pydantic_ai._answers import answer_in, gives_finish_reasons, revealing
from undaunted.pydantic_ai._history import drop_oldest, mended
from undaunted.pydantic_ai._private import RunHooks
from undaunted.pydantic_ai._request import facts_of, may_be_empty, settings_for, target_of, unwrapped
from undaunted.pydantic_ai._stream import Event, Relay, Source, describe

# In a suspended response's metadata, which of the fallbacks is to continue it.
_OWNER = "undaunted_fallback"

# The agent has the primary rewrite the history before the request. A fallback needs it as it was before that.
_latest_rewrite: ContextVar[tuple[list[ModelMessage], list[ModelMessage]]] = ContextVar("undaunted_latest_rewrite")


class ResilientModel(RunHooks, WrapperModel):
    """Wraps a model with retries, timeouts, a shared gate and fallbacks. The models themselves are not changed.

    Args:
        model: The primary model, or its name.
        fallbacks: Models to try after it.
        options: Any policy setting, such as `max_retries` or `timeout`, and `policy`, `retry_on`, `on_failure`,
            `on_retry`, `on_report`, `compact`, `on_broken_history`, `hold`, `require_finish_reason`, `prices`
            and `store`.
    """

    def __init__(
        self, model: Model | str, *, fallbacks: Sequence[Model | str] = (), **options: Unpack[ModelOptions]
    ) -> None:
        rules = ModelRules("ResilientModel", options, drop_oldest)
        models = [_as_model(each) for each in (model, *listed("fallbacks", fallbacks, "models"))]
        super().__init__(models[0])
        self._fallbacks = models[1:]
        self._rules = rules
        warn_if_unpriced(rules.prices, [each.model_name for each in models])

    async def __aenter__(self) -> Self:
        async with AsyncExitStack() as stack:
            for model in self._fallbacks:
                await stack.enter_async_context(model)
            await super().__aenter__()
            stack.pop_all()
        return self

    async def __aexit__(self, *exception: Any) -> bool | None:
        async with AsyncExitStack() as stack:
            for model in self._fallbacks:
                stack.push_async_exit(model)
            return await super().__aexit__(*exception)

    def prepare_messages(
        self, messages: list[ModelMessage], model_request_parameters: ModelRequestParameters | None = None
    ) -> list[ModelMessage]:
        prepared = super().prepare_messages(messages, model_request_parameters)
        if self._fallbacks:
            _latest_rewrite.set((messages, prepared))
        return prepared

    async def request(
        self,
        messages: list[ModelMessage],
        model_settings: ModelSettings | None,
        model_request_parameters: ModelRequestParameters,
    ) -> ModelResponse:
        request = _Request(self, messages, model_settings, model_request_parameters, streaming=False)

        async def send(attempt: Attempt) -> Answer:
            model, history, settings = request.for_attempt(attempt)
            with revealing():
                response = await model.request(history, settings, model_request_parameters)
            return answer_in(request.owned(response, model), is_streamed=False)

        return _as_response(await request.call.whole(send), self)

    @asynccontextmanager
    async def request_stream(
        self,
        messages: list[ModelMessage],
        model_settings: ModelSettings | None,
        model_request_parameters: ModelRequestParameters,
        run_context: RunContext[Any] | None = None,
    ) -> AsyncGenerator[StreamedResponse, None]:
        request = _Request(self, messages, model_settings, model_request_parameters, streaming=True)

        async def send(attempt: Attempt) -> AsyncGenerator[Any, None]:
            model, history, settings = request.for_attempt(attempt)
            opening = model.request_stream(history, settings, model_request_parameters, run_context)
            events = Source(opening, lambda response: request.owned(response, model)).events()
            held = request.call.held(attempt, events, describe, gives_finish_reasons=gives_finish_reasons(model))
            async with aclosing(held):
                async for item in held:
                    yield item

        async with AsyncExitStack() as stack:
            model_stream = await stack.enter_async_context(AsyncExitStack())
            items = await stack.enter_async_context(aclosing(request.call.stream(send)))
            first = await anext(items)
            if not isinstance(first, Event | Answer):
                yield CompletedStreamedResponse(
                    _as_response(first, self), model_request_parameters=model_request_parameters, replay_events=True
                )
                return
            source = first.source if isinstance(first, Event) else cast(Source, first.response)
            if source.task is asyncio.current_task():
                # The agent may read the rest in other tasks, and a model's context must end in the one where it began.
                model_stream.push_async_exit(source.context.pop_all())
            yield Relay(source, first, items)

    async def cancel_suspended_response(self, response: ModelResponse) -> None:
        await self._owner_of(response).cancel_suspended_response(response)

    def continuation_delay(self, response: ModelResponse) -> float | None:
        return self._owner_of(response).continuation_delay(response)

    def _models(self) -> list[Model]:
        return [self.wrapped, *self._fallbacks]

    def _owner_of(self, response: ModelResponse) -> Model:
        index = (response.metadata or {}).get(_OWNER)
        return self._fallbacks[index] if isinstance(index, int) and index < len(self._fallbacks) else self.wrapped


class _Request:
    """One of the agent's requests, and what each model is sent for it."""

    def __init__(
        self,
        owner: ResilientModel,
        messages: list[ModelMessage],
        settings: ModelSettings | None,
        parameters: ModelRequestParameters,
        *,
        streaming: bool,
    ) -> None:
        self._primary, self._fallbacks = owner.wrapped, owner._fallbacks
        self._messages, self._settings, self._parameters = messages, settings, parameters
        last = messages[-1] if messages else None
        is_continuation = isinstance(last, ModelResponse) and last.state == "suspended"
        self._models = [owner._owner_of(cast(Any, last))] if is_continuation else owner._models()
        targets = [target_of(model, owner._rules.prices) for model in self._models]
        facts = facts_of(messages, {**(self._primary.settings or {}), **(settings or {})}, parameters)
        self._original = _before_rewrite(messages) if self._fallbacks else messages
        self.call = ModelCall(
            owner._rules,
            targets,
            facts,
            self._history_for,
            mended,
            streaming=streaming,
            stateful=is_continuation,
            may_be_empty=may_be_empty(messages),
        )

    def for_attempt(self, attempt: Attempt) -> tuple[Model, list[ModelMessage], ModelSettings | None]:
        model = self._models[attempt.target_index]
        history = self.call.revised_history(attempt) or self._history_for(attempt.target_index)
        return model, history, settings_for(unwrapped(model), self._settings, self._others_settings(model))

    def owned(self, response: ModelResponse, model: Model) -> ModelResponse:
        if response.state != "suspended" or model is self._primary:
            return response
        index = next(index for index, each in enumerate(self._fallbacks) if each is model)
        return replace(response, metadata={**(response.metadata or {}), _OWNER: index})

    def _history_for(self, index: int) -> list[ModelMessage]:
        model = self._models[index]
        return self._messages if model is self._primary else model.prepare_messages(self._original, self._parameters)

    def _others_settings(self, model: Model) -> ModelSettings | None:
        return None if model is self._primary else self._primary.settings


def _before_rewrite(messages: list[ModelMessage]) -> list[ModelMessage]:
    """The history from which the primary made these messages, unless something has changed them since."""
    original, prepared = _latest_rewrite.get((messages, messages))
    is_same = [part for each in prepared for part in each.parts] == [part for each in messages for part in each.parts]
    return original if is_same else messages


def _as_model(model: object) -> Model:
    if not isinstance(model, Model | str):
        raise TypeError(f"expected a Pydantic AI model or its name, not {model!r}")
    return infer_model(model)


def _as_response(value: object, model: Model) -> ModelResponse:
    if isinstance(value, ModelResponse):
        return value
    reason: Any = "error" if isinstance(value, ErrorMessage) else None
    return ModelResponse([TextPart(str(value))], model_name=model.model_name, finish_reason=reason)
