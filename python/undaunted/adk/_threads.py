"""Moves a sync tool off the event loop, where ADK would run it and no timeout could fire."""

from __future__ import annotations

import asyncio
import copy
import functools
import inspect
from typing import Any

from google.adk.tools.base_tool import BaseTool
from google.adk.tools.function_tool import FunctionTool

from undaunted._driver.threads import start_thread
from undaunted._wrappers import Form, form_of


def off_the_loop(tool: BaseTool) -> BaseTool:
    if not isinstance(tool, FunctionTool) or form_of(tool.func) != Form(is_async=False, is_stream=False):
        return tool
    function = tool.func

    @functools.wraps(function)
    async def in_a_thread(*args: Any, **kwargs: Any) -> Any:
        result = await asyncio.wrap_future(start_thread(functools.partial(function, *args, **kwargs)))
        return await result if inspect.isawaitable(result) else result

    threaded = copy.copy(tool)
    threaded.func = in_a_thread
    return threaded
