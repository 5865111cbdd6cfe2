"""The drop-in for `Runnable.with_retry`."""

from __future__ import annotations

from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import aclosing
from types import SimpleNamespace
from typing import Any

from langchain_core.runnables import Runnable, RunnableBinding, RunnableConfig, patch_config
from langchain_core.runnables.retry import ExponentialJitterParams, RunnableRetry
from langchain_core.runnables.utils import Input, Output
from tenacity import wait_exponential_jitter, wait_none

from undaunted import classify
from undaunted._classify import passes_through
from undaunted._driver import Attempt, Call, Plan, Target, in_doubt
from undaunted._options import predicate
from undaunted.langchain._interrupts import Questions
from undaunted.langchain._models import stand_in
from undaunted.langchain._observer import AttemptObserver, unrepaired
from undaunted.langchain._retry import drop_in_hooks, drop_in_policy


def with_retry(
    runnable: Runnable[Input, Output],
    *,
    retry_if_exception_type: (
        type[BaseException] | tuple[type[BaseException], ...] | Callable[[BaseException], bool]
    ) = (Exception,),
    wait_exponential_jitter: bool = True,
    exponential_jitter_params: ExponentialJitterParams | None = None,
    stop_after_attempt: int = 3,
) -> Runnable[Input, Output]:
    """`runnable.with_retry(...)`, with the same arguments.

    It also obeys a server's wait hints, retries a stream until its first chunk, lets interrupts through, and
    keeps each result of a batch with its own input.
    """
    if stop_after_attempt < 1:
        raise ValueError(f"stop_after_attempt counts the first attempt, so it must be >= 1, not {stop_after_attempt}")
    binding = runnable if isinstance(runnable, RunnableBinding) else None
    rule: Any = retry_if_exception_type
    retrying: Retrying[Input, Output] = Retrying(
        bound=binding.bound if binding else runnable,
        retry_exception_types=(rule,) if isinstance(rule, type) else rule,
        wait_exponential_jitter=wait_exponential_jitter,
        exponential_jitter_params=exponential_jitter_params,
        max_attempt_number=stop_after_attempt,
    )
    retrying._call()
    return binding.model_copy(update={"bound": retrying}) if binding else retrying


class Retrying(RunnableRetry[Input, Output]):
    """LangChain's class for its fields and its tracing, with the engine in place of its loops."""

    def _call(self) -> Call:
        # LangChain's parameters are tenacity's, whose added jitter none of our settings describes.
        wait = wait_exponential_jitter(**self.exponential_jitter_params or {})

        def delay(retry: int) -> float:
            state: Any = SimpleNamespace(attempt_number=retry + 1)
            return (wait if self.wait_exponential_jitter else wait_none())(state)

        retries, name = self.max_attempt_number - 1, self.get_name()
        plan = Plan(name, drop_in_policy(retries, delay(min(retries, 20))), [Target(name)], delay=delay)
        return Call(plan, drop_in_hooks(self._retries))

    def _retries(self, error: Exception) -> bool:
        return predicate(self.retry_exception_types or Exception)(error) and not in_doubt(error)

    def _single(self, config: RunnableConfig | None, *, streamed: bool = False) -> Runnable[Input, Output]:
        return stand_in(self.bound, callbacks=(config or {}).get("callbacks"), streamed=streamed)

    def _invoke(self, input_: Input, run_manager: Any, config: RunnableConfig, **kwargs: Any) -> Output:
        def send(attempt: Attempt) -> Output:
            with AttemptObserver(attempt).active(), questions.attempt():
                return unrepaired(bound.invoke(input_, _tagged(config, run_manager, attempt), **kwargs))

        bound, questions = self._single(config), Questions()
        return self._call().run(send)

    async def _ainvoke(self, input_: Input, run_manager: Any, config: RunnableConfig, **kwargs: Any) -> Output:
        async def send(attempt: Attempt) -> Output:
            with AttemptObserver(attempt).active(), questions.attempt():
                return unrepaired(await bound.ainvoke(input_, _tagged(config, run_manager, attempt), **kwargs))

        bound, questions = self._single(config), Questions()
        return await self._call().arun(send)

    def _batch(
        self, inputs: list[Input], run_manager: list[Any], config: list[RunnableConfig], **kwargs: Any
    ) -> list[Output | Exception]:
        def send(attempt: Attempt) -> None:
            batch.settle(bound.batch(*batch.pending(attempt), return_exceptions=True, **kwargs))

        bound, batch = self._single(None), _Batch(inputs, run_manager, config, self._retries)
        try:
            self._call().run(send)
        except Exception as error:
            batch.reraise_unless_recorded(error)
        return batch.results

    async def _abatch(
        self, inputs: list[Input], run_manager: list[Any], config: list[RunnableConfig], **kwargs: Any
    ) -> list[Output | Exception]:
        async def send(attempt: Attempt) -> None:
            batch.settle(await bound.abatch(*batch.pending(attempt), return_exceptions=True, **kwargs))

        bound, batch = self._single(None), _Batch(inputs, run_manager, config, self._retries)
        try:
            await self._call().arun(send)
        except Exception as error:
            batch.reraise_unless_recorded(error)
        return batch.results

    def stream(self, input: Input, config: RunnableConfig | None = None, **kwargs: Any) -> Iterator[Output]:
        bound = self._single(config, streamed=True)
        yield from self._call().stream(lambda _: bound.stream(input, config, **kwargs))

    async def astream(self, input: Input, config: RunnableConfig | None = None, **kwargs: Any) -> AsyncIterator[Output]:
        bound = self._single(config, streamed=True)
        async with aclosing(self._call().astream(lambda _: bound.astream(input, config, **kwargs))) as chunks:
            async for chunk in chunks:
                yield chunk

    def transform(
        self, input: Iterator[Input], config: RunnableConfig | None = None, **kwargs: Any
    ) -> Iterator[Output]:
        bound, replay = self._single(config, streamed=True), _Replay()
        for chunk in self._call().stream(lambda attempt: bound.transform(replay.of(input, attempt), config, **kwargs)):
            replay.is_needed = False
            yield chunk

    async def atransform(
        self, input: AsyncIterator[Input], config: RunnableConfig | None = None, **kwargs: Any
    ) -> AsyncIterator[Output]:
        bound, replay = self._single(config, streamed=True), _Replay()
        stream = self._call().astream(lambda attempt: bound.atransform(replay.aof(input, attempt), config, **kwargs))
        async with aclosing(stream) as chunks:
            async for chunk in chunks:
                replay.is_needed = False
                yield chunk


def _tagged(config: RunnableConfig, run_manager: Any, attempt: Attempt) -> RunnableConfig:
    tag = f"retry:attempt:{attempt.number}" if attempt.number > 1 else None
    return patch_config(config, callbacks=run_manager.get_child(tag))


class _Batch:
    """A batch that is sent in rounds, each of the inputs that have failed so far."""

    def __init__(
        self,
        inputs: list[Any],
        run_managers: list[Any],
        configs: list[RunnableConfig],
        retries: Callable[[Exception], bool],
    ) -> None:
        self.results: list[Any] = [None] * len(inputs)
        self._left = dict(enumerate(zip(inputs, configs, run_managers, strict=True)))
        self._retries = retries

    def pending(self, attempt: Attempt) -> tuple[list[Any], list[RunnableConfig]]:
        left = self._left.values()
        return [item for item, _, _ in left], [_tagged(config, manager, attempt) for _, config, manager in left]

    def settle(self, results: list[Any]) -> None:
        """Records a round, and raises the error that decides whether and when there is another."""
        for index, result in zip(list(self._left), results, strict=True):
            self.results[index] = result
            if not isinstance(result, Exception):
                del self._left[index]
        errors = [self.results[index] for index in self._left]
        if errors:
            raise max(errors, key=lambda e: (passes_through(e), self._retries(e), classify(e).wait_hint or 0))

    def reraise_unless_recorded(self, error: Exception) -> None:
        if passes_through(error) or not any(error is result for result in self.results):
            raise error


class _Replay:
    """The input of a step in a streaming chain, kept so that each attempt reads all of it."""

    def __init__(self) -> None:
        self._seen: list[Any] = []
        self.is_needed = True

    def of(self, source: Iterator[Input], attempt: Attempt) -> Iterator[Input]:
        yield from tuple(self._seen)
        try:
            for item in source:
                if self.is_needed:
                    self._seen.append(item)
                yield item
        except Exception:
            # An earlier step failed. Another attempt would take the input so far for the whole.
            attempt.commit()
            raise

    async def aof(self, source: AsyncIterator[Input], attempt: Attempt) -> AsyncIterator[Input]:
        for item in tuple(self._seen):
            yield item
        try:
            async for item in source:
                if self.is_needed:
                    self._seen.append(item)
                yield item
        except Exception:
            attempt.commit()
            raise
