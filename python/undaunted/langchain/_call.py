"""What `ResilienceMiddleware` does alike for a model call and a tool call."""

from __future__ import annotations

import asyncio
from abc import ABC, abstractmethod
from collections.abc import Awaitable, Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from contextvars import ContextVar
from dataclasses import replace
from typing import Any, Generic, TypeVar

from undaunted import GIVE_UP, RETRY, AlreadyDone, Happened, Policy
from undaunted._agent.context import setting
from undaunted._agent.tools import Paused
from undaunted._driver import Attempt, Call, Hooks, Plan, Rejected, Target, Write
from undaunted._options import tell_model
from undaunted.langchain import _escalation
from undaunted.langchain._interrupts import Questions

In = TypeVar("In")
Out = TypeVar("Out")

_under_way: ContextVar[object] = ContextVar("undaunted_under_way", default=None)


class CoveredCall(ABC, Generic[In, Out]):
    """One request on its way through the engine."""

    def __init__(self, runtime: object, plan: Plan, hooks: Hooks, write: Write | None, *, escalate: bool) -> None:
        self._runtime = runtime
        self._plan = plan
        self._hooks = hooks
        self._write = write
        self._escalate = escalate
        self._questions = Questions()

    @abstractmethod
    def attempt(self, attempt: Attempt) -> AbstractContextManager[In]:
        """Gives the request for an attempt, and lasts as long as that runs."""

    @abstractmethod
    def result(self, value: Any) -> Out:
        """A handler's answer, a value that stands for one, or an `ErrorMessage`, as the agent should get it."""

    @abstractmethod
    def question(self) -> dict[str, Any]:
        """What a person needs in order to recognise the call."""

    def answered(self, value: Out) -> Out:
        """What the handler returned, within the attempt."""
        return self.result(value)

    @classmethod
    def is_under_way(cls, runtime: object) -> bool:
        """Whether another instance, further out, covers this call. Its retries and ours would multiply."""
        return _under_way.get() == cls._place(runtime)

    @classmethod
    def _place(cls, runtime: object) -> object:
        # The graph task tells this call from those of a subagent inside it.
        return cls, getattr(getattr(runtime, "execution_info", None), "task_id", None)

    def run(self, handler: Callable[[In], Out]) -> Out:
        def send(attempt: Attempt) -> Out:
            with self.attempt(attempt) as request:
                return self.answered(handler(request))

        with self._covering():
            match _escalation.decision() if self._escalate else None:
                case _escalation.GiveUp(message):
                    return self.result(message)
                case _escalation.Use(value):
                    return self.result(self._substitution(value).run(lambda _: value))
                case _escalation.TryAgain() as permission if self._write:
                    return self.result(self._call(may_repeat=permission.claim(self._write)).run(send))
            return self.result(self._call().run(send))

    async def arun(self, handler: Callable[[In], Awaitable[Out]]) -> Out:
        async def send(attempt: Attempt) -> Out:
            with self.attempt(attempt) as request:
                return self.answered(await handler(request))

        with self._covering():
            match _escalation.decision() if self._escalate else None:
                case _escalation.GiveUp(message):
                    return self.result(message)
                case _escalation.Use(value):
                    return self.result(await self._substitution(value).arun(lambda _: asyncio.sleep(0, value)))
                case _escalation.TryAgain() as permission if self._write:
                    return self.result(await self._call(may_repeat=await permission.aclaim(self._write)).arun(send))
            return self.result(await self._call().arun(send))

    @contextmanager
    def _covering(self) -> Iterator[None]:
        try:
            with setting(_under_way, self._place(self._runtime)):
                yield
        except Paused as paused:
            raise paused.outcome from None

    def _substitution(self, value: Any) -> Call:
        """A call that sends nothing, and records a person's value as the result of the write, if it is one."""
        name = self._plan.name
        plan = Plan(name, Policy.tool(timeout=None), [Target(name)], effect="write" if self._write else "safe")
        return Call(
            plan, Hooks(on_failure=lambda _: Happened(value)), self._write and replace(self._write, verify=None)
        )

    def _call(self, *, may_repeat: bool = False) -> Call:
        def on_failure(error: Exception) -> Any:
            nonlocal may_repeat
            if isinstance(error, AlreadyDone) or (may_repeat and call.report().replayed):
                # The write has its result, which nobody's word can undo.
                return tell_model(error)
            # A person's "retry" speaks of the run that they were asked about, not of one made since.
            if may_repeat and call.report().attempt_count == 0:
                may_repeat = False
                return RETRY
            if isinstance(error, Rejected):
                return GIVE_UP
            _escalation.ask(error, self.question())

        call = Call(
            self._plan, replace(self._hooks, on_failure=on_failure) if self._escalate else self._hooks, self._write
        )
        return call
