"""Tells the two kinds of validation error apart that LangGraph reports alike, as the model's mistake.

One is in the arguments, so the tool never ran. The other comes out of the tool, say from parsing the receipt for
a payment, and "fix the error and try again" would have the model pay twice.
"""

from __future__ import annotations

from contextlib import AbstractContextManager
from contextvars import ContextVar
from traceback import walk_tb
from typing import Any

from langchain_core.callbacks import BaseCallbackHandler
from langchain_core.messages import ToolMessage
from langchain_core.tracers.context import register_configure_hook
from pydantic import ValidationError

from undaunted._agent.context import setting


class ToolErrors(BaseCallbackHandler):
    """Hears what one attempt's tool raises, before LangGraph makes a message of it."""

    run_inline = True

    def __init__(self, call_id: str | None) -> None:
        self._call_id = call_id
        self._error: BaseException | None = None
        self.has_bad_arguments = False

    def listening(self) -> AbstractContextManager[None]:
        return setting(_current, self)

    def on_tool_error(self, error: BaseException, *, tool_call_id: str | None = None, **kwargs: Any) -> None:
        if tool_call_id == self._call_id:
            # The first frame is `BaseTool.run`, and the next is what that was doing.
            steps = [frame.f_code.co_name for frame, _ in walk_tb(error.__traceback__)]
            self.has_bad_arguments = steps[1:2] == ["_to_args_and_kwargs"]
            self._error = error

    def on_tool_end(self, output: Any, **kwargs: Any) -> None:
        # Inner middleware has tried again.
        self._error, self.has_bad_arguments = None, False

    def raise_if_hidden(self, result: object) -> None:
        """Raises the validation error of a tool that had begun, if `result` is only a message about it."""
        is_message = isinstance(result, ToolMessage) and result.status == "error"
        if is_message and isinstance(self._error, ValidationError) and not self.has_bad_arguments:
            raise self._error


_current: ContextVar[ToolErrors | None] = ContextVar("undaunted_tool_errors", default=None)
register_configure_hook(_current, inheritable=False)
