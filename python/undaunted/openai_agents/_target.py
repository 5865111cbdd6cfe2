"""One of the models that a request may go to, made to send it once and to say what its provider answered."""

from __future__ import annotations

from collections.abc import AsyncIterator, Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cached_property
from typing import Any

from agents import Model, MultiProvider, OpenAIChatCompletionsModel, OpenAIResponsesModel, OpenAIResponsesWSModel

from undaunted import Failure, Prices
from undaunted._agent import sdk
from undaunted._agent.context import setting
from undaunted._agent.targets import gate_of, hosted_model, target_behind
from undaunted._classify import classify_for
from undaunted._classify.lineage import attribute
from undaunted._driver import Attempt, Target
from undaunted._failure import classified, classify_code, classify_error, no_answer
from undaunted.openai_agents import _private

_NO_KEY = Failure("auth", delivery="not_sent", reason="no credentials")
_CUT = Failure("network", reason="the stream closed before its finish reason")


class Heard:
    """What one attempt's provider said that the SDK does not pass on: headers, a finish reason, an error in a 200."""

    def __init__(self, attempt: Attempt) -> None:
        self.finish_reason: str | None = None
        self.error: object = None
        self._attempt = attempt
        self._has_data = False
        self._has_answer = False

    def hear(self, headers: object, data: object) -> None:
        self._attempt.headers(headers)
        fields = data if isinstance(data, dict) else {}
        self.error = fields.get("error") or self.error
        self._has_data = True
        self._has_answer |= any(map(fields.get, ("choices", "status", "type")))
        match fields:
            case (
                {"choices": [{"finish_reason": str(reason)}, *_]}
                | {"incomplete_details": {"reason": str(reason)}}
                | {"response": {"incomplete_details": {"reason": str(reason)}}}
            ) if reason:
                self.finish_reason = reason

    def explain(self, error: Exception) -> None:
        """Classifies an error in which the SDK has kept only words, or that an unreadable answer made it raise."""
        if classify_for(error, model=True).kind == "other" and (failure := self._failure_behind(error)):
            classified(error, failure)

    def _failure_behind(self, error: Exception) -> Failure | None:
        if self.error:
            return classify_error(self.error)
        if self.finish_reason:
            return classify_code(self.finish_reason)
        if "before receiving a finish_reason" in str(error):
            return _CUT
        is_unreadable = isinstance(error, AttributeError) and error.name in ("choices", "output", "usage")
        return no_answer() if is_unreadable or (self._has_data and not self._has_answer) else None


_heard: ContextVar[Heard] = ContextVar("undaunted_heard")


class TargetModel:
    """A name is looked up at its first use, as the SDK would, since keys and clients may be set until then."""

    def __init__(self, given: object) -> None:
        if not isinstance(given, Model | str):
            raise TypeError(f"expected an Agents SDK model or its name, not {given!r}")
        self.given = given
        self.name = given if isinstance(given, str) else str(attribute(given, "model") or type(given).__name__)

    @cached_property
    def model(self) -> Model:
        """The model to call. For one of OpenAI's over HTTP it is a copy, with a client of its own."""
        model = MultiProvider().get_model(self.given) if isinstance(self.given, str) else self.given
        if not _is_over_http(model) or not hasattr(client := _private.client_of(model), "with_options"):
            return model
        client = sdk.retry_free(client, _hear)
        if isinstance(model, OpenAIChatCompletionsModel):
            _outlast_late_breaks(client.chat.completions)
        return _private.with_client(model, client)

    @property
    def is_looked_up(self) -> bool:
        return "model" in vars(self)

    def if_available(self) -> Model | None:
        """A model that cannot be made, say for want of a key, fails in its own attempt and in no other's."""
        model: Model | None = attribute(self, "model")
        return model

    def target(self, prices: Mapping[str, Prices]) -> Target:
        """Models at one address with one key share a gate. Where the address is unknown, each object has its own."""
        model, price = self.if_available(), prices.get(self.name)
        name = str(attribute(model, "model") or self.name)
        if target := target_behind(model, name, price):
            return target
        if url := attribute(model, "base_url"):
            return hosted_model(name, str(url), [attribute(model, "api_key")], price)
        return Target(name, gate_of(self if isinstance(self.given, str) else self.given), price, name)

    @contextmanager
    def sending(self, heard: Heard) -> Iterator[Model]:
        """Goes around the request, or around each read of its stream."""
        try:
            model = self.model
        except Exception as error:
            if "api_key" in str(error):
                classified(error, _NO_KEY)
            raise
        try:
            # The SDK turns retries off by copying the client, and its copy would tell us nothing.
            with setting(_heard, heard), _private.client_retries(allowed=_is_over_http(model)):
                yield model
        except Exception as error:
            heard.explain(error)
            raise


def is_lost_connection(error: Exception) -> bool:
    return classify_for(error, model=True).kind in ("network", "timeout")


def _is_over_http(model: Model) -> bool:
    # By its type, since a `ResilientModel` passes for its primary.
    is_openais = issubclass(type(model), OpenAIChatCompletionsModel | OpenAIResponsesModel)
    return is_openais and not isinstance(model, OpenAIResponsesWSModel)


def _hear(headers: object, data: object) -> None:
    if heard := _heard.get(None):
        heard.hear(headers, data)


def _outlast_late_breaks(completions: Any) -> None:
    """The SDK assembles a chat stream's answer only if the stream ends well, even when all of it has come."""
    create = completions.create

    async def creating(*arguments: Any, **keywords: Any) -> Any:
        answer = await create(*arguments, **keywords)
        return _Chunks(answer) if hasattr(answer, "__aiter__") else answer

    completions.create = creating


class _Chunks:
    def __init__(self, stream: Any) -> None:
        self._stream = stream
        self._chunks = aiter(stream)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)

    def __aiter__(self) -> AsyncIterator[Any]:
        return self

    async def __anext__(self) -> Any:
        try:
            return await anext(self._chunks)
        except Exception as error:
            heard = _heard.get(None)
            if heard and heard.finish_reason and is_lost_connection(error):
                raise StopAsyncIteration from None
            raise
