"""Wrappers of the same form as the function inside, since frameworks look at that to decide how to call it."""

from __future__ import annotations

import asyncio
import inspect
from collections.abc import AsyncGenerator, Generator
from contextlib import aclosing, nullcontext
from functools import wraps
from types import CoroutineType
from typing import Any, NamedTuple

from undaunted._driver import Attempt
from undaunted._driver.alarm import COUNTS_CANCELS, Alarm
from undaunted._driver.tracing import is_tracing
from undaunted._native import Machine
from undaunted._operation import Function, Operation, latest_call, refuse_coroutine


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
    make = [[_function, _generator], [_coroutine, _async_generator]][form.is_async][form.is_stream]
    return wraps(operation.functions[0])(make(operation))


# Nearly every call is one attempt at the primary that succeeds. The next two wrappers make that attempt
# themselves, and build a `Call` only if there is more to do.


def _function(operation: Operation) -> Function:
    primary, plan = operation.functions[0], operation.plan
    is_direct = operation.is_plain and not (plan.has_timers or plan.is_for_model)

    def function(*args: Any, **kwargs: Any) -> Any:
        machine = Machine(plan.native) if is_direct and not is_tracing() else None
        order = raised = None
        if machine and (order := machine.begin()) and order[0] == 0:
            try:
                value = primary(*args, **kwargs)
            except BaseException as error:
                raised = error
            else:
                machine.succeed(1)
                latest_call.set(machine)
                return refuse_coroutine(plan.name, value) if type(value) is CoroutineType else value
        call, send = operation.start(args, kwargs, machine)
        try:
            value = call.resume(send, order, raised)
        finally:
            latest_call.set(call)
        return refuse_coroutine(plan.name, value) if type(value) is CoroutineType else value

    return function


def _coroutine(operation: Operation) -> Function:
    primary, plan = operation.functions[0], operation.plan
    is_direct = operation.is_plain and COUNTS_CANCELS and not (plan.native.may_hedge() or plan.is_for_model)

    async def coroutine(*args: Any, **kwargs: Any) -> Any:
        machine = Machine(plan.native) if is_direct and not is_tracing() else None
        order = raised = None
        if machine and (order := machine.begin()) and order[0] == 0:
            timeout = order[2]
            try:
                with nullcontext() if timeout is None else Alarm(Attempt(machine, order), timeout, machine.time_left):
                    value = await primary(*args, **kwargs)
            except BaseException as error:
                raised = error
            else:
                machine.succeed(1)
                latest_call.set(machine)
                return value
        call, send = operation.start(args, kwargs, machine)
        try:
            return await call.aresume(send, order, raised)
        finally:
            latest_call.set(call)

    return coroutine


def _generator(operation: Operation) -> Function:
    def generator(*args: Any, **kwargs: Any) -> Generator[Any, Any, Any]:
        call, send = operation.start(args, kwargs)
        try:
            return (yield from call.stream(send))
        finally:
            latest_call.set(call)

    return generator


def _async_generator(operation: Operation) -> Function:
    async def async_generator(*args: Any, **kwargs: Any) -> AsyncGenerator[Any, Any]:
        call, send = operation.start(args, kwargs)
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

    return async_generator
