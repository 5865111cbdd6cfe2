"""A decorated function with its fallbacks: what each of its calls is made from."""

from __future__ import annotations

import inspect
from collections.abc import Awaitable, Callable, Coroutine, Mapping, Sequence
from contextvars import ContextVar
from dataclasses import dataclass, replace
from functools import cached_property, partial
from types import CoroutineType
from typing import Any, NoReturn, Protocol, TypeAlias

from undaunted._driver import Attempt, Call, Hooks, Plan, Write
from undaunted._driver.write import Happened, running_write, write_key
from undaunted._naming import Namer, OfArguments
from undaunted._native import Machine
from undaunted._options import then
from undaunted._report import Report, read_report

Function: TypeAlias = Callable[..., Any]
Repair: TypeAlias = Callable[[Exception, dict[str, Any]], Any]


class _Reporting(Protocol):
    def report(self) -> Report | None: ...


latest_call: ContextVar[_Reporting | Machine | None] = ContextVar("undaunted_latest_call", default=None)


def last_report() -> Report | None:
    """The report of the latest call in this thread or task, of a `@resilient` function or a wrapped client."""
    call = latest_call.get()
    if call is None:
        return None
    return read_report(call, ()) if isinstance(call, Machine) else call.report()


@dataclass(frozen=True)
class Writing:
    """How the calls of a write are told apart and checked. `template` has what they have in common."""

    template: Write
    key: Namer
    scope: Namer
    verify: OfArguments | None
    labels: OfArguments | None


@dataclass(frozen=True)
class Operation:
    functions: Sequence[Function]
    plan: Plan
    hooks: Hooks
    repair: Repair | None
    writing: Writing | None
    is_async: bool

    @cached_property
    def signature(self) -> inspect.Signature:
        return inspect.signature(self.functions[0])

    @property
    def is_plain(self) -> bool:
        """Whether a first attempt that succeeds needs nothing done but to tell the machine."""
        return not (self.repair or self.writing or self.hooks.usage or self.hooks.on_report)

    def start(
        self, args: tuple[Any, ...], kwargs: dict[str, Any], machine: Machine | None = None
    ) -> tuple[Call, Callable[[Attempt], Any]]:
        """A call with these arguments, and the function that makes its attempts."""
        functions = self.functions
        if self.repair is None and self.writing is None:
            call = Call(self.plan, self.hooks, None, machine)
            return call, lambda attempt: functions[attempt.target_index](*args, **kwargs)

        bound = self.signature.bind(*args, **kwargs)
        hooks = replace(self.hooks, repair=partial(_repair, self.repair, bound)) if self.repair else self.hooks

        def send(attempt: Attempt) -> Any:
            function = functions[attempt.target_index]
            # A fallback may name its parameters differently, so they are passed as they came if they can be.
            is_repaired = self.repair is not None and attempt.number > 1
            return function(*bound.args, **bound.kwargs) if is_repaired else function(*args, **kwargs)

        if self.writing is None:
            return Call(self.plan, hooks), send
        call = Call(self.plan, hooks, self._write(self.writing, args, kwargs))
        return call, partial(_async_with_key, send) if self.is_async else partial(_with_key, self.plan.name, send)

    def _write(self, writing: Writing, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Write:
        arguments = _by_name(self.signature.bind(*args, **kwargs))
        key = writing.key(arguments, args, kwargs)
        if key == "":
            raise ValueError(f"the key of `{self.plan.name}` is empty, which would make all such calls one write")
        return replace(
            writing.template,
            # An object's state changes from call to call, and would make a repeat look like a new write.
            arguments={name: value for name, value in arguments.items() if name not in ("self", "cls")},
            key=key,
            scope=f"{writing.template.scope} {writing.scope(arguments, args, kwargs) or ''}",
            verify=partial(_verify, partial(writing.verify, arguments, args, kwargs)) if writing.verify else None,
            labels=writing.labels(arguments, args, kwargs) if writing.labels else writing.template.labels,
        )


def _verify(verify: Callable[[], Any]) -> Any:
    return then(verify(), lambda found: Happened() if found is True else found)


def refuse_coroutine(name: str, coroutine: Coroutine[Any, Any, Any]) -> NoReturn:
    coroutine.close()
    raise TypeError(f"`{name}` returned a coroutine, which would run unprotected: define it with `async def`")


def _with_key(name: str, send: Callable[[Attempt], Any], attempt: Attempt) -> Any:
    key, write = write_key.set(attempt.key), running_write.set(attempt)
    try:
        # Refused inside the attempt, or the ledger would record a write that never ran as done.
        value = send(attempt)
        return refuse_coroutine(name, value) if type(value) is CoroutineType else value
    finally:
        write_key.reset(key)
        running_write.reset(write)


async def _async_with_key(send: Callable[[Attempt], Awaitable[Any]], attempt: Attempt) -> Any:
    # An async write has a task, and so a context, of its own.
    write_key.set(attempt.key)
    running_write.set(attempt)
    return await send(attempt)


def _repair(repair: Repair, bound: inspect.BoundArguments, error: Exception) -> Any:
    def apply(changes: Mapping[str, Any] | None) -> bool:
        if changes is not None and not isinstance(changes, Mapping):
            raise TypeError(f"`repair` must return the arguments to change, by name, or None, not {changes!r}")
        parameters = bound.signature.parameters
        rest = next((name for name, found in parameters.items() if found.kind is found.VAR_KEYWORD), None)
        for name, value in (changes or {}).items():
            if name in parameters and name != rest:
                bound.arguments[name] = value
            elif rest is not None:
                bound.arguments[rest] = {**bound.arguments[rest], name: value}
            else:
                raise TypeError(f"`repair` changed `{name}`, which is not a parameter")
        return bool(changes)

    return then(repair(error, _by_name(bound)), apply)


def _by_name(bound: inspect.BoundArguments) -> dict[str, Any]:
    """Every argument under its name, with defaults filled in and `**kwargs` spread out."""
    bound.apply_defaults()
    arguments: dict[str, Any] = {}
    for name, value in bound.arguments.items():
        is_rest = bound.signature.parameters[name].kind is inspect.Parameter.VAR_KEYWORD
        arguments.update(value if is_rest else {name: value})
    return arguments
