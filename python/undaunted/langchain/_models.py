"""Stand-ins for a user's chat model during one call. The model itself is never changed."""

from __future__ import annotations

from collections.abc import Mapping
from contextlib import suppress
from functools import partial
from typing import Any, TypeVar, cast

from langchain.agents import middleware
from langchain.chat_models import init_chat_model
from langchain_core.callbacks import Callbacks
from langchain_core.language_models import BaseChatModel
from langchain_core.runnables import RunnableBinding, RunnableParallel, RunnableSequence, ensure_config

from undaunted import Prices
from undaunted._agent import sdk
from undaunted._agent.targets import gate_of, target_behind
from undaunted._driver import Target
from undaunted.langchain._base import Request, Response
from undaunted.langchain._observer import has_audience, hear_sdk
from undaunted.langchain._private import configured, guarded_methods, should_stream
from undaunted.langchain._stream import GuardedStream, guarded_result

Model = TypeVar("Model")

# A stand-in's attribute for the model that it stands for, and for the one that it calls.
_ORIGINAL = "_undaunted_original"
_SOURCE = "_undaunted_source"


def resolve(model: str | BaseChatModel) -> BaseChatModel:
    return init_chat_model(model) if isinstance(model, str) else model


def stand_in(model: Model, *, sdk_retries: bool = False, callbacks: Callbacks = None, streamed: bool = False) -> Model:
    """`model`, with its stream behind a `GuardedStream` and, unless `sdk_retries`, one request for each call.

    `streamed` says that the caller reads the chunks itself.
    """
    if isinstance(model, RunnableBinding):
        bound = stand_in(model.bound, sdk_retries=sdk_retries, callbacks=callbacks, streamed=streamed)
        return model if bound is model.bound else model.model_copy(update={"bound": bound})
    if not isinstance(model, BaseChatModel):
        return model if sdk_retries else _retry_free(model)
    source: BaseChatModel = vars(model).get(_SOURCE, model)
    fields = {} if sdk_retries else _retry_free_fields(source)
    audience = streamed or has_audience(callbacks or ensure_config().get("callbacks"), source.callbacks)
    if not (fields or audience or getattr(source, "streaming", False) is True):
        return model
    if fields:
        source = source.model_copy(update=fields)

    # Calls go to the source, not to a copy of it, since a model may keep count of them.
    twin = source.model_copy()
    required = source.require_finish_signal
    must_finish = bool(sdk.clients(source)) if required is None else required

    def guard() -> GuardedStream:
        return GuardedStream(audience=audience, must_finish=must_finish)

    def bind_tools(*args: Any, **kwargs: Any) -> Any:
        return stand_in(source.bind_tools(*args, **kwargs), sdk_retries=True, callbacks=callbacks, streamed=streamed)

    vars(twin).update(
        {_ORIGINAL: vars(model).get(_ORIGINAL, model), _SOURCE: source},
        bind_tools=bind_tools,
        **guarded_methods(source, partial(guarded_result, audience=audience), guard),
    )
    return cast(Model, twin)


def with_stand_in(request: Request, *, sdk_retries: bool = False) -> Request:
    model = stand_in(configured(request.model), sdk_retries=sdk_retries)
    return request if model is request.model else request.override(model=model)


def will_stream(model: object) -> bool:
    model = _innermost(model)
    return isinstance(model, BaseChatModel) and should_stream(model)


def model_name(model: object) -> str:
    """What the provider calls the model."""
    model = _innermost(model)
    names = (getattr(model, attribute, None) for attribute in ("model_name", "model", "model_id", "deployment_name"))
    return next((name for name in names if name and isinstance(name, str)), type(model).__name__)


def target(model: object, prices: Mapping[str, Prices] | None = None) -> Target:
    """Models at one address with one key share a gate. Where the address is unknown, each object has its own."""
    model = _innermost(model)
    name = model_name(model)
    price = (prices or {}).get(name)
    return target_behind(model, name, price) or Target(name, gate_of(model), price, name)


def redirected(request: Request, model: BaseChatModel) -> Request:
    """A copy of `request` for another model, without the cache settings that its provider would refuse.

    LangChain keeps that knowledge up to date, and offers it only as what its middleware hands to a fallback.
    """
    seen: list[Request] = []

    def record(offered: Request) -> Response:
        seen.append(offered)
        raise _Declined

    with suppress(_Declined):
        middleware.ModelFallbackMiddleware(model).wrap_model_call(request, record)
    return seen[-1]


class _Declined(Exception):
    pass


def _innermost(model: object) -> object:
    model = configured(model)
    while isinstance(model, RunnableBinding):
        model = model.bound
    return getattr(model, "__dict__", {}).get(_ORIGINAL, model)


def _retry_free(step: Any) -> Any:
    """A chain whose models send one request for each call, such as `with_structured_output` makes.

    They get no guard: it would end retrying once a model had answered, though a parser may yet refuse that.
    """
    fields: dict[str, Any] = {}
    if isinstance(step, BaseChatModel):
        fields = _retry_free_fields(step)
    elif isinstance(step, RunnableBinding):
        fields = {"bound": _retry_free(step.bound)}
    elif isinstance(step, RunnableSequence):
        first, *middle, last = map(_retry_free, step.steps)
        fields = {"first": first, "middle": middle, "last": last}
    elif isinstance(step, RunnableParallel):
        fields = {"steps__": {name: _retry_free(branch) for name, branch in step.steps__.items()}}
    return step.model_copy(update=fields) if fields else step


def _retry_free_fields(model: BaseChatModel) -> dict[str, Any]:
    fields = sdk.retry_free_fields(model, hear_sdk)
    retries = getattr(model, "max_retries", None)
    # Other integrations read this at each call, most of them as a count of attempts, where 0 may mean "default".
    if isinstance(retries, int) and retries > 1 and not sdk.clients(model):
        fields["max_retries"] = 1
    return fields
