"""Finds the error behind an error message, whichever layer made a message of it.

A tool does so under `handle_tool_error` and `handle_validation_error`, a `ToolNode` under `handle_tool_errors`, and so
does middleware such as `ToolErrorMiddleware`. Each tells the model to try again, even if the tool has already paid.
"""

from __future__ import annotations

from collections.abc import Callable
from contextlib import AbstractContextManager
from contextvars import ContextVar
from typing import Any

from langchain_core.callbacks import BaseCallbackHandler
from langchain_core.messages import ToolMessage
from langchain_core.tools import BaseTool, ToolException
from langchain_core.tracers.context import register_configure_hook
from pydantic import ValidationError

from undaunted._agent.context import setting
from undaunted._agent.hidden import reveal, unsettled_by
from undaunted._agent.tools import NOT_RUN
from undaunted._classify import classify
from undaunted._driver import Rejected
from undaunted.langchain._private import ERROR_HANDLERS, copy_with, is_about_arguments


class ToolErrors(BaseCallbackHandler):
    """Hears what one attempt's tool raises, before anything makes a message of it."""

    run_inline = True

    def __init__(self, call_id: str | None) -> None:
        self._call_id = call_id
        self._error: BaseException | None = None
        self._is_handled_by_tool = False
        self._has_bad_arguments = False

    def listening(self) -> AbstractContextManager[None]:
        return setting(_current, self)

    def overhearing(self, tool: BaseTool) -> BaseTool:
        """The tool, or if it handles its own errors, which no callback is told of, a copy that tells us first."""
        flags = {name: flag for name in ERROR_HANDLERS if (flag := getattr(tool, name))}
        handlers = {name: self._handler(ERROR_HANDLERS[name], flag) for name, flag in flags.items()}
        return copy_with(tool, handlers) if handlers else tool

    def on_tool_start(self, *args: Any, tool_call_id: str | None = None, **kwargs: Any) -> None:
        # Inner middleware may be trying again.
        if tool_call_id == self._call_id:
            self._error, self._has_bad_arguments = None, False

    def on_tool_error(self, error: BaseException, *, tool_call_id: str | None = None, **kwargs: Any) -> None:
        if tool_call_id == self._call_id:
            self._hear(error, is_handled_by_tool=False)

    def _handler(self, handle: Callable[..., Any], flag: object) -> Callable[[Exception], Any]:
        def handler(error: Exception) -> Any:
            self._hear(error, is_handled_by_tool=True)
            return handle(error, flag=flag)

        return handler

    def _hear(self, error: BaseException, *, is_handled_by_tool: bool) -> None:
        self._has_bad_arguments = is_about_arguments(error)
        self._error, self._is_handled_by_tool = error, is_handled_by_tool

    def _raise_if_hidden(self, result: object, *, is_write: bool) -> None:
        error = self._error
        if self._has_bad_arguments and is_write:
            raise Rejected(result, NOT_RUN)
        if (
            error is None
            or self._has_bad_arguments
            or not (isinstance(result, ToolMessage) and result.status == "error")
        ):
            return
        if failure := unsettled_by(error):
            reveal(error, failure, result)
        # A `ToolException` is how a tool says no. Any other error out of a write is judged as if it had been raised.
        if is_write and isinstance(error, ValidationError) and not self._is_handled_by_tool:
            raise error
        if is_write and not isinstance(error, ToolException):
            reveal(error, classify(error), result)


_current: ContextVar[ToolErrors | None] = ContextVar("undaunted_tool_errors", default=None)
register_configure_hook(_current, inheritable=False)


def raise_if_hidden(result: object, *, is_write: bool) -> None:
    """Within an attempt, raises the failure that `result` is only a message about."""
    if errors := _current.get():
        errors._raise_if_hidden(result, is_write=is_write)
