"""Every private name of LangChain and LangGraph that the adapter uses.

A release that lacks one fails here, with a message that says so.
"""

from __future__ import annotations

import copy
from collections.abc import AsyncIterator, Callable, Iterator
from functools import wraps
from traceback import walk_tb
from typing import Any, Protocol

from langchain_core.callbacks import BaseCallbackHandler
from langchain_core.language_models import BaseChatModel
from langchain_core.outputs import ChatGenerationChunk, ChatResult
from langchain_core.runnables import ensure_config
from langchain_core.runnables.retry import RunnableRetry
from langchain_core.tools import BaseTool

from undaunted._agent.internals import Internals

_langchain = Internals("undaunted.langchain", "langchain", "1.7")
_core = Internals("undaunted.langchain", "langchain-core", "1.9")
_graph = Internals("undaunted.langchain", "langgraph", "1.3")

_core.require(BaseChatModel, "_generate", "_agenerate", "_stream", "_astream", "_should_stream")
_core.require(BaseTool, "_run", "_arun", "_to_args_and_kwargs")
# `with_retry` overrides these.
_core.require(RunnableRetry, "_invoke", "_ainvoke", "_batch", "_abatch")
_core.get("langchain_core.tracers._streaming:_StreamingCallbackHandler.tap_output_iter")
_langchain.get("langchain.chat_models.base:_ConfigurableModel._model")
for _field in ("resume", "get_null_resume", "interrupt_counter", "subgraph_counter"):
    _graph.get(f"langgraph._internal._scratchpad:PregelScratchpad.{_field}")

_ConfigurableModel = _langchain.get("langchain.chat_models.base:_ConfigurableModel")
_SCRATCHPAD = _graph.get("langgraph._internal._constants:CONFIG_KEY_SCRATCHPAD")
_RESUMING = _graph.get("langgraph._internal._constants:CONFIG_KEY_RESUMING")

ERROR_HANDLERS: dict[str, Callable[..., Any]] = {
    "handle_tool_error": _core.get("langchain_core.tools.base:_handle_tool_error"),
    "handle_validation_error": _core.get("langchain_core.tools.base:_handle_validation_error"),
}
"""For each of these settings of a tool, what makes a message of an error, given the setting's value as `flag`."""


class StreamGuard(Protocol):
    def over(self, chunks: Iterator[ChatGenerationChunk]) -> Iterator[ChatGenerationChunk]: ...
    def aover(self, chunks: AsyncIterator[ChatGenerationChunk]) -> AsyncIterator[ChatGenerationChunk]: ...


def guarded_methods(
    model: BaseChatModel, check: Callable[[ChatResult], ChatResult], guard: Callable[[], StreamGuard]
) -> dict[str, Any]:
    """Methods for a copy of `model`, by which its answers pass `check`, or a `guard`, before any callback sees them."""

    # LangChain reads their signatures, to see whether they take a run manager.
    @wraps(model._generate)
    def generate(*args: Any, **kwargs: Any) -> ChatResult:
        return check(model._generate(*args, **kwargs))

    @wraps(model._agenerate)
    async def agenerate(*args: Any, **kwargs: Any) -> ChatResult:
        return check(await model._agenerate(*args, **kwargs))

    return {
        "_generate": generate,
        "_agenerate": agenerate,
        "_stream": lambda *args, **kwargs: guard().over(model._stream(*args, **kwargs)),
        "_astream": lambda *args, **kwargs: guard().aover(model._astream(*args, **kwargs)),
    }


def should_stream(model: BaseChatModel) -> bool:
    callbacks: Any = ensure_config().get("callbacks")
    return model._should_stream(async_api=True, run_manager=callbacks if hasattr(callbacks, "handlers") else None)


def is_streaming_handler(handler: BaseCallbackHandler) -> bool:
    """Whether it is one by which LangChain or LangGraph streams a run to its caller."""
    return hasattr(handler, "tap_output_iter")


def configured(model: Any) -> Any:
    """The model that one from `init_chat_model(configurable_fields=...)` stands for in this run."""
    return model._model(ensure_config()) if isinstance(model, _ConfigurableModel) else model


def copy_with(tool: BaseTool, settings: dict[str, Any]) -> BaseTool:
    """A copy with these settings. The original does the work, since a tool may keep state in itself."""
    twin = copy.copy(tool)
    vars(twin).update(settings, _run=tool._run, _arun=tool._arun)
    return twin


def is_about_arguments(error: BaseException) -> bool:
    """Whether a tool raised it in checking its arguments, and so did not run."""
    # The first frame is `BaseTool.run`, and the next is what that was doing.
    steps = [frame.f_code.co_name for frame, _ in walk_tb(error.__traceback__)]
    return steps[1:2] == ["_to_args_and_kwargs"]


def answers() -> list[Any]:
    """What has been answered to the running task's interrupts. The public way to find out suspends if there is none."""
    scratchpad = _configurable().get(_SCRATCHPAD)
    if scratchpad is None:
        return []
    newest = scratchpad.get_null_resume(False)
    return [*scratchpad.resume] if newest is None else [*scratchpad.resume, newest]


def replace_counters(replace: Callable[[Callable[[], int]], Callable[[], int]]) -> list[Callable[[], int]]:
    """Replaces the counters by which a task that is resuming finds the answer to each interrupt, and each subgraph."""
    configurable = _configurable()
    scratchpad = configurable.get(_SCRATCHPAD)
    # Unless it is resuming, a subgraph under a used number would add its input to the state that it finds there.
    names = ["interrupt_counter", "subgraph_counter"] if configurable.get(_RESUMING) else ["interrupt_counter"]
    counters = {name: replace(getattr(scratchpad, name)) for name in names} if scratchpad else {}
    for name, counter in counters.items():
        object.__setattr__(scratchpad, name, counter)
    return list(counters.values())


def _configurable() -> dict[str, Any]:
    return ensure_config().get("configurable", {})
