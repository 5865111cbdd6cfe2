"""What an attempt learns of the model call beneath it, through however much middleware lies between."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, Literal, TypeVar, get_args
from uuid import UUID

from langchain_core.callbacks import AsyncCallbackHandler, BaseCallbackHandler, Callbacks
from langchain_core.messages.tool import ToolCallChunk, invalid_tool_call
from langchain_core.runnables import ensure_config
from langchain_core.tracers.base import AsyncBaseTracer, BaseTracer
from langchain_core.tracers.context import register_configure_hook

from undaunted._agent.context import setting
from undaunted._driver import Attempt
from undaunted.langchain._base import reply_in

T = TypeVar("T")

Hold = Literal["opening", "tool-calls", "everything"]
HOLDS = get_args(Hold)

_IGNORES_TOKENS = (BaseCallbackHandler.on_llm_new_token, AsyncCallbackHandler.on_llm_new_token)


class Watch(BaseCallbackHandler):
    """One attempt's view of the model. Stacked middleware has one for each layer, and all hear the same."""

    run_inline = True

    def __init__(self, attempt: Attempt, hold: Hold = "tool-calls") -> None:
        self.attempt = attempt
        self.hold = hold
        self.is_shown = False
        self.error: BaseException | None = None
        self.broken_calls: list[ToolCallChunk] = []
        self._layers: tuple[Watch, ...] = (*watches(), self)
        self._speaking: set[UUID] = set()

    @contextmanager
    def active(self) -> Iterator[None]:
        with setting(_innermost, self):
            yield

    def note_shown(self) -> None:
        self.is_shown = True
        self.attempt.commit()

    def on_llm_new_token(self, token: Any, *, run_id: UUID, tags: list[str] | None = None, **kwargs: Any) -> None:
        if token and "nostream" not in (tags or ()):
            self._speaking.add(run_id)

    def on_llm_end(self, response: Any, **kwargs: Any) -> None:
        for watch in self._layers:
            watch.error = None

    def on_llm_error(self, error: BaseException, *, run_id: UUID, **kwargs: Any) -> None:
        # A model inside a chain, or one that inner middleware chose, streams with no relay in front of it.
        was_shown = run_id in self._speaking and has_audience(ensure_config().get("callbacks"))
        for watch in self._layers:
            watch.error = error
            if was_shown:
                watch.note_shown()


def watches() -> tuple[Watch, ...]:
    """Those of the attempts under way, outermost first."""
    watch = _innermost.get()
    return watch._layers if watch else ()


def has_audience(*sources: Callbacks) -> bool:
    """Whether anybody is shown tokens as they come."""
    lists = [source if isinstance(source, list) else source.handlers for source in sources if source]
    return any(_shows_tokens(handler) for handlers in lists for handler in handlers)


def _shows_tokens(handler: BaseCallbackHandler) -> bool:
    if hasattr(handler, "tap_output_iter"):
        return True
    # A tracer only files them, under each attempt's own run.
    is_discreet = isinstance(handler, Watch | BaseTracer | AsyncBaseTracer)
    return not is_discreet and type(handler).on_llm_new_token not in _IGNORES_TOKENS


def unrepaired(answer: T) -> T:
    """Marks tool calls with malformed arguments invalid. LangChain would complete them, and run the tool."""
    message = reply_in(answer)
    broken = {call["id"]: call for watch in watches()[-1:] for call in watch.broken_calls}
    if not broken or message is None:
        return answer
    repaired = [broken[call["id"]] for call in message.tool_calls if call["id"] in broken]
    message.tool_calls = [call for call in message.tool_calls if call["id"] not in broken]
    message.invalid_tool_calls += [
        invalid_tool_call(name=call["name"], args=call["args"], id=call["id"], error="arguments are not valid JSON")
        for call in repaired
    ]
    return answer


_innermost: ContextVar[Watch | None] = ContextVar("undaunted_watch", default=None)
register_configure_hook(_innermost, inheritable=True)
