"""Wrappers of the same form as the function inside, since frameworks look at that to decide how to call it."""

from __future__ import annotations

import asyncio
import inspect
from collections.abc import AsyncGenerator, Generator
from contextlib import aclosing
from functools import wraps
from types import CoroutineType
from typing import Any, NamedTuple

from undaunted._operation import Function, Operation, latest_call


class Form(NamedTuple):
    is_async: bool
    is_stream: bool


def form_of(function: Function) -> Form:
    for candidate in (function, type(function).__call__):
        if inspect.isasyncgenfunction(candidate):
            return Form(is_async=True, is_stream=True)
        if inspect.isgeneratorfunction(candidate):
            return Form(is_async=False, is_stream=True)
        if inspect.iscoroutinefunction(candidate):
            return Form(is_async=True, is_stream=False)
    # The async methods of the openai and anthropic SDKs sit behind sync decorators.
    return Form(
        is_async=inspect.iscoroutinefunction(inspect.unwrap(function)) and inspect.ismethod(function), is_stream=False
    )


def conform(fallback: Function, form: Form) -> Function:
    """The fallback, callable in the way that the primary is."""
    own = form_of(fallback)
    if own.is_async and not form.is_async:
        raise TypeError(f"{fallback!r} is async, so it cannot be the fallback of a sync function")
    if own.is_stream and own != form:
        raise TypeError(f"{fallback!r} is a generator, so it can be the fallback only of one like it")
    if not form.is_async or form.is_stream or own.is_async:
        return fallback

    async def off_the_loop(*args: Any, **kwargs: Any) -> Any:
        value = await asyncio.to_thread(fallback, *args, **kwargs)
        return await value if inspect.isawaitable(value) else value

    return off_the_loop


def wrap(operation: Operation, form: Form) -> Function:
    start = operation.start

    def function(*args: Any, **kwargs: Any) -> Any:
        call, send = start(args, kwargs)
        try:
            value = call.run(send)
        finally:
            latest_call.set(call)
        if type(value) is CoroutineType:
            value.close()
            raise TypeError(f"`{operation.plan.name}` returned a coroutine, which would run unprotected: use async def")
        return value

    async def coroutine(*args: Any, **kwargs: Any) -> Any:
        call, send = start(args, kwargs)
        try:
            return await call.arun(send)
        finally:
            latest_call.set(call)

    def generator(*args: Any, **kwargs: Any) -> Generator[Any, Any, Any]:
        call, send = start(args, kwargs)
        try:
            return (yield from call.stream(send))
        finally:
            latest_call.set(call)

    async def async_generator(*args: Any, **kwargs: Any) -> AsyncGenerator[Any, Any]:
        call, send = start(args, kwargs)
        try:
            async with aclosing(call.astream(send)) as items:
                step = items.asend(None)
                while True:
                    item = await step
                    try:
                        step = items.asend((yield item))
                    except Exception as error:
                        step = items.athrow(error)
        except StopAsyncIteration:
            return
        finally:
            latest_call.set(call)

    forms: list[list[Function]] = [[function, generator], [coroutine, async_generator]]
    return wraps(operation.functions[0])(forms[form.is_async][form.is_stream])
