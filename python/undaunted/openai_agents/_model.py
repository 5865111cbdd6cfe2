"""`ResilientModel`: an Agents SDK model under Undaunted's defaults."""

from __future__ import annotations

from collections.abc import AsyncGenerator, AsyncIterator, Sequence
from contextlib import aclosing
from typing import Any

from agents import (
    Model,
    ModelBehaviorError,
    ModelResponse,
    ModelRetryAdvice,
    ModelRetryAdviceRequest,
    OpenAIChatCompletionsModel,
    OpenAIResponsesWSModel,
    Usage,
)
from typing_extensions import Unpack

from undaunted import report_of
from undaunted._agent.keywords import ModelOptions
from undaunted._agent.model_call import Answer, ModelCall, ModelRules
from undaunted._classify.lineage import attribute
from undaunted._driver import Attempt
from undaunted._options import listed, warn_if_unpriced
from undaunted.openai_agents import _answers
from undaunted.openai_agents._history import drop_oldest, mended
from undaunted.openai_agents._private import RunCleanup
from undaunted.openai_agents._request import Request
from undaunted.openai_agents._target import Heard, TargetModel, is_lost_connection

_END: Any = object()


class ResilientModel(RunCleanup, Model):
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
        self._rules = ModelRules("ResilientModel", options, drop_oldest)
        self._targets = [TargetModel(each) for each in (model, *listed("fallbacks", fallbacks, "models"))]
        warn_if_unpriced(self._rules.prices, [target.name for target in self._targets])

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        """The primary's, by which the runner tells which API it is talking to."""
        primary = self._targets[0]
        model = primary.model if primary.is_looked_up else primary.given
        return type(self if isinstance(model, str) else model)

    def __getattr__(self, name: str) -> Any:
        """The primary's, from which the runner learns its name and whether it takes a prompt cache key."""
        if name == "_targets" or name.startswith("__"):
            raise AttributeError(name)
        return getattr(self._targets[0].if_available(), name)

    def __reduce__(self) -> tuple[Any, ...]:
        return object.__new__, (type(self),), vars(self)

    async def get_response(self, *arguments: Any, **keywords: Any) -> ModelResponse:
        """As the primary's."""
        request = Request(arguments, keywords)
        call = self._call(request, streaming=False)

        async def send(attempt: Attempt) -> Answer:
            heard = Heard(attempt)
            with self._targets[attempt.target_index].sending(heard) as model:
                sent = self._for_attempt(request, call, attempt)
                response = await model.get_response(*sent.positional, **sent.keywords)
            return _answers.answer_in(response, response, heard.finish_reason or "stop")

        result = await call.whole(send)
        return (
            result if isinstance(result, ModelResponse) else ModelResponse(_answers.saying(str(result)), Usage(), None)
        )

    async def stream_response(self, *arguments: Any, **keywords: Any) -> AsyncIterator[Any]:
        """As the primary's."""
        request = Request(arguments, keywords)
        call = self._call(request, streaming=True)

        def send(attempt: Attempt) -> AsyncGenerator[Any, None]:
            target = self._targets[attempt.target_index]
            events = _events(target, Heard(attempt), self._for_attempt(request, call, attempt))
            return call.held(attempt, events, _answers.describe, gives_finish_reasons=True)

        async with aclosing(call.stream(send)) as items:
            async for item in items:
                if isinstance(item, Answer):
                    yield item.response
                elif isinstance(item, ModelResponse | str):
                    yield _answers.completion(_answers.saying(item) if isinstance(item, str) else item.output)
                else:
                    yield item

    def get_retry_advice(self, request: ModelRetryAdviceRequest) -> ModelRetryAdvice | None:
        """Tells a retry policy in the agent's settings not to start again what has already been retried."""
        if report_of(request.error):
            return ModelRetryAdvice(suggested=False, replay_safety="unsafe", reason="Undaunted has done the retrying")
        primary = self._targets[0].if_available()
        return primary.get_retry_advice(request) if primary else None

    def get_live_input_mode(self) -> Any:
        """The primary's."""
        primary = self._targets[0].if_available()
        return primary.get_live_input_mode() if primary else super().get_live_input_mode()

    async def close(self) -> None:
        """Closes the primary and the fallbacks."""
        for target in self._targets:
            if target.is_looked_up or not isinstance(target.given, str):
                await target.model.close()

    def _models_in_use(self) -> list[Model]:
        return [target.model for target in self._targets if target.is_looked_up]

    def _call(self, request: Request, *, streaming: bool) -> ModelCall:
        targets = [target.target(self._rules.prices) for target in self._targets]
        # A WebSocket takes one request at a time.
        stateful = any(isinstance(model, OpenAIResponsesWSModel) for model in self._models_in_use())
        mender = (lambda *_: None) if request.has_stored_history else mended
        return ModelCall(
            self._rules,
            targets,
            request.facts(),
            request.history,
            mender,
            streaming=streaming,
            stateful=stateful,
            may_be_empty=request.may_be_empty,
        )

    def _for_attempt(self, request: Request, call: ModelCall, attempt: Attempt) -> Request:
        index = attempt.target_index
        return request.for_target(self._targets[index], call.revised_history(attempt), is_fallback=index > 0)


async def _events(target: TargetModel, heard: Heard, request: Request) -> AsyncGenerator[Any, None]:
    """The model's events. The last comes as an `Answer`, and only if the model accepts it."""
    with target.sending(heard) as model:
        events = model.stream_response(*request.positional, **request.keywords)
    ending: Any = None
    try:
        while True:
            with target.sending(heard):
                event = await anext(events, _END)
                if event is _END and heard.error:
                    raise ModelBehaviorError(f"The model's stream ended with an error: {heard.error}")
            if event is _END:
                break
            heard.error = _answers.error_in(event) or heard.error
            if attribute(event, "type") in ("response.completed", "response.incomplete"):
                ending = event
            else:
                yield event
    except Exception as error:
        if ending is None:
            raise
        if not is_lost_connection(error):
            yield ending
            raise
    finally:
        if hasattr(events, "aclose"):
            await events.aclose()
    if ending is not None:
        # For a chat stream the SDK makes up this event however the stream ended.
        is_chat = isinstance(model, OpenAIChatCompletionsModel) and model is not target.given
        yield _answers.answer_in(ending, ending.response, heard.finish_reason if is_chat else "stop")
