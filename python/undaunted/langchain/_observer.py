"""What an attempt learns of the model call beneath it, through however much middleware lies between."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, TypeVar
from uuid import UUID

from langchain_core.callbacks import AsyncCallbackHandler, BaseCallbackHandler, BaseCallbackManager, Callbacks
from langchain_core.messages.tool import ToolCallChunk, invalid_tool_call
from langchain_core.runnables import ensure_config
from langchain_core.runnables.config import var_child_runnable_config
from langchain_core.tracers.base import AsyncBaseTracer, BaseTracer
from langchain_core.tracers.context import register_configure_hook

from undaunted._agent.context import setting
from undaunted._agent.stream import Hold
from undaunted._driver import Attempt
from undaunted.langchain._base import reply_in
from undaunted.langchain._private import is_streaming_handler

T = TypeVar("T")

_IGNORES_TOKENS = (BaseCallbackHandler.on_llm_new_token, AsyncCallbackHandler.on_llm_new_token)


class AttemptObserver(BaseCallbackHandler):
    """One attempt's view of the model. Stacked middleware has one for each layer, and all hear the same.

    `asks_again` says that its call asks again for an answer that is empty or malformed.
    """

    run_inline = True
    _is_over = False

    def __init__(self, attempt: Attempt, hold: Hold = "tool-calls", *, asks_again: bool = False) -> None:
        self.attempt = attempt
        self.hold = hold
        self.asks_again = asks_again
        self.is_shown = False
        self.error: BaseException | None = None
        self.broken_calls: list[ToolCallChunk] = []
        self._layers: tuple[AttemptObserver, ...] = (*observers(), self)
        self._speaking: set[UUID] = set()

    @contextmanager
    def active(self) -> Iterator[None]:
        config = var_child_runnable_config.get()
        if config and isinstance(callbacks := config.get("callbacks"), BaseCallbackManager):
            # It hears each token first, and so can stop an attempt that has lost before anybody is shown that.
            callbacks = callbacks.copy()
            callbacks.handlers.insert(0, self)
            callbacks.inheritable_handlers.insert(0, self)
            config = {**config, "callbacks": callbacks}
        try:
            with setting(_innermost, self), setting(var_child_runnable_config, config):
                yield
        finally:
            # A task that the attempt started has its context, but is no longer part of it.
            self._is_over = True

    def note_shown(self) -> None:
        self.is_shown = True
        self.attempt.commit()

    def on_llm_new_token(self, token: Any, *, run_id: UUID, tags: list[str] | None = None, **kwargs: Any) -> None:
        if token and not self._is_over and "nostream" not in (tags or ()):
            self._speaking.add(run_id)
            self.attempt.content()

    def on_llm_end(self, response: Any, **kwargs: Any) -> None:
        for observer in self._layers:
            observer.error = None

    def on_llm_error(self, error: BaseException, *, run_id: UUID, **kwargs: Any) -> None:
        # A model inside a chain, or one that inner middleware chose, streams with no guard in front of it.
        was_shown = run_id in self._speaking and has_audience(ensure_config().get("callbacks"))
        for observer in self._layers:
            observer.error = error
            if was_shown and not observer._is_over:
                observer.note_shown()


def observers() -> tuple[AttemptObserver, ...]:
    """Those of the attempts under way, outermost first."""
    observer = _innermost.get()
    return tuple(layer for layer in observer._layers if not layer._is_over) if observer else ()


def hear_sdk(headers: object, _data: object) -> None:
    for observer in observers():
        observer.attempt.headers(headers)


def has_audience(*sources: Callbacks) -> bool:
    """Whether anybody is shown tokens as they come."""
    lists = [source if isinstance(source, list) else source.handlers for source in sources if source]
    return any(_shows_tokens(handler) for handlers in lists for handler in handlers)


def _shows_tokens(handler: BaseCallbackHandler) -> bool:
    if is_streaming_handler(handler):
        return True
    # A tracer only files them, under each attempt's own run.
    is_discreet = isinstance(handler, AttemptObserver | BaseTracer | AsyncBaseTracer)
    return not is_discreet and type(handler).on_llm_new_token not in _IGNORES_TOKENS


def unrepaired(answer: T) -> T:
    """Marks tool calls with malformed arguments invalid. LangChain would complete them, and run the tool."""
    message = reply_in(answer)
    broken = {call["id"]: call for observer in observers()[-1:] for call in observer.broken_calls}
    if not broken or message is None:
        return answer
    repaired = [broken[call["id"]] for call in message.tool_calls if call["id"] in broken]
    message.tool_calls = [call for call in message.tool_calls if call["id"] not in broken]
    message.invalid_tool_calls += [
        invalid_tool_call(name=call["name"], args=call["args"], id=call["id"], error="arguments are not valid JSON")
        for call in repaired
    ]
    return answer


_innermost: ContextVar[AttemptObserver | None] = ContextVar("undaunted_observer", default=None)
register_configure_hook(_innermost, inheritable=True)
