"""Moves a sync tool off the event loop, where ADK would run it and no timeout could fire."""

from __future__ import annotations

import asyncio
import contextvars
import copy
import functools
import inspect
import threading
from collections.abc import Callable
from concurrent.futures import Future
from typing import Any

from google.adk.tools.base_tool import BaseTool
from google.adk.tools.function_tool import FunctionTool

from undaunted._driver.blocking import fulfil
from undaunted._wrappers import Form, form_of


def off_the_loop(tool: BaseTool) -> BaseTool:
    if not isinstance(tool, FunctionTool) or form_of(tool.func) != Form(is_async=False, is_stream=False):
        return tool
    function = tool.func

    @functools.wraps(function)
    async def in_a_thread(*args: Any, **kwargs: Any) -> Any:
        result = await asyncio.wrap_future(_start(functools.partial(function, *args, **kwargs)))
        return await result if inspect.isawaitable(result) else result

    threaded = copy.copy(tool)
    threaded.func = in_a_thread
    return threaded


def _start(function: Callable[[], Any]) -> Future[Any]:
    """A daemon thread, not a pool: a function that hangs must hold up neither other calls nor the process's exit."""
    future: Future[Any] = Future()
    future.set_running_or_notify_cancel()
    threading.Thread(target=contextvars.copy_context().run, args=(fulfil, future, function), daemon=True).start()
    return future
