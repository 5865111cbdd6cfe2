"""Everything between attempts, written once for sync and async code.

`Course.advance` is a generator. It yields what only a driver can do: a `Wait`, or a hook's answer, which
may need awaiting.
"""

from __future__ import annotations

import json
import logging
import warnings
from collections.abc import Callable, Generator
from dataclasses import dataclass, replace
from math import ceil
from typing import Any

from undaunted import _native, _testing
from undaunted._classify import passes_through
from undaunted._driver import nesting
from undaunted._driver.attempt import Attempt, Expired, timeout_error
from undaunted._driver.failing import error_of, report_of
from undaunted._driver.hooks import GIVE_UP, RETRY, Hooks, Rejected
from undaunted._driver.plan import Plan
from undaunted._driver.write import Happened, Write, error_text, write_key
from undaunted._failure import Failure, from_json, to_json
from undaunted._report import Report, Retry, Usage, read_report
from undaunted._stores import open_store

logger = logging.getLogger("undaunted")

_OUTLIVED = Failure("timeout", action="stop", circumstance="in_doubt", reason="a write inside it may have happened")


@dataclass(frozen=True)
class Wait:
    """Sleep this long, or with `None` until woken. Nothing will wake a wait that `is_plain`."""

    seconds: float | None
    is_plain: bool = False


@dataclass(frozen=True)
class End:
    """How the call ended. The error is carried, as a generator cannot raise a user's `StopIteration`."""

    value: Any = None
    error: BaseException | None = None
    is_own: bool = False
    """Whether the value is what the last attempt returned."""

    def result(self) -> Any:
        if self.error is not None:
            raise self.error
        return self.value


Steps = Generator[Any, Any, Attempt | End]


class Course:
    """The state of one call."""

    _ending: End | None = None
    _latest: Exception
    _has_warned_of_usage = False

    def __init__(
        self, plan: Plan, hooks: Hooks, write: Write | None = None, machine: _native.Machine | None = None
    ) -> None:
        self.plan = plan
        self.hooks = hooks
        self.write = write
        self.machine = machine or _native.Machine(
            plan.native, hooks.repair is not None, write.claim() if write else None, bool(write and write.verify)
        )
        self._errors: dict[int, Exception] = {}
        self._around = nesting.around() if write else ()
        for writes in self._around:
            writes.add(self)

    def report(self) -> Report:
        """The account of the call so far."""
        return read_report(self.machine, tuple(error for _, error in sorted(self._errors.items())))

    def returned(self, attempt: Attempt, value: Any) -> bool:
        """Takes an attempt's value, and says whether the caller can have it with no more ado."""
        hooks = self.hooks
        if hooks.usage:
            self.count(self.usage_in(value))
        failure = hooks.inspect(value) if hooks.inspect else None
        if failure is not None and failure.circumstance != "answered":
            self.raised(attempt, Rejected(value, failure))
            return False
        return self.completed(value, failure)

    def completed(self, value: Any, remark: Failure | None) -> bool:
        if self.write is not None:
            self.machine.succeed(self.write.result_text(value))
        elif remark is not None:
            self.machine.fail(to_json(remark), "")
        else:
            self.machine.succeed()
        if self.write is None and self.hooks.on_report is None:
            return True
        self._ending = End(value, is_own=True)
        return False

    def usage_in(self, value: Any) -> Usage | None:
        """Asks the `usage` hook. A fault in it must not cost the caller an answer that has been paid for."""
        try:
            usage = self.hooks.usage(value) if self.hooks.usage else None
        except Exception as error:
            if passes_through(error):
                raise
            fault = f"raised {type(error).__name__}"
        else:
            if isinstance(usage, Usage | None):
                return usage
            fault = f"returned a {type(usage).__name__}"
        if not self._has_warned_of_usage:
            self._has_warned_of_usage = True
            warnings.warn(
                f"{self.plan.name}: `usage` {fault}, so those tokens are not in the report. It must return "
                "undaunted.Usage(input_tokens, output_tokens), in whole numbers, or None",
                stacklevel=1,
            )
        return None

    def count(self, usage: Usage | None) -> None:
        if usage is not None:
            self.machine.add_usage(usage.input_tokens, usage.output_tokens, usage.cached_input_tokens)

    def raised(self, attempt: Attempt, error: BaseException) -> None:
        """Takes an attempt's exception, and raises it again if it is no failure."""
        attempt.abandoned = True
        if isinstance(error, Expired):
            name = self.plan.targets[attempt.target_index].name
            self._latest = self._errors[attempt.target_index] = timeout_error(name, attempt, error.__cause__)
            if error.inner_writes and self.write is None:
                self.machine.fail(to_json(_OUTLIVED), "")
            else:
                self.machine.time_out()
        elif isinstance(error, Exception) and not passes_through(error):
            self._latest = self._errors[attempt.target_index] = error
            self.machine.fail(to_json(self.judge(error)), error_text(error) if self.write else "")
        elif isinstance(error, Exception) and self.write is not None:
            self.machine.suspend(self.write.call_id)
            self._ending = End(error=error)
        else:
            raise error

    def judge(self, error: Exception) -> Failure:
        failure, inner = self.hooks.judge(error), report_of(error)
        if failure.circumstance == "not_applied" and inner and inner.operation != self.plan.name:
            # A write inside this one vouches only for itself.
            return replace(failure, delivery="unknown", circumstance=None)
        return failure

    def leave(self) -> None:
        """The caller has gone, or an interrupt is passing through."""
        self.machine.cancel()
        self._withdraw()

    def _withdraw(self) -> None:
        if self._around and self.report().outcome != "unknown":
            for writes in self._around:
                writes.discard(self)

    def advance(self, wake: Callable[[], object]) -> Steps:
        """Goes on to the next attempt, or to the end. `wake` is called, on any thread, to cut a wait short."""
        machine, hooks = self.machine, self.hooks
        while True:
            step, details = machine.poll(wake)
            if step == "attempt":
                return Attempt(machine, self.plan, details)
            if step == "wait":
                yield from self._wait(details)
            elif step == "retrying" and hooks.on_retry:
                yield hooks.on_retry(self._retry(*details))
            elif step == "repair" and hooks.repair:
                machine.repaired(bool((yield hooks.repair(self._latest))))
            elif step == "verify":
                yield from self._verify(details)
            elif step == "finish" and (end := self._ending or self._replayed() or (yield from self._give_up())):
                self._withdraw()
                if hooks.on_report and (end is not self._ending or end.error is None):
                    yield hooks.on_report(self.report())
                return end

    def _retry(self, attempt: int, target: str, next_target: str, failure: str, wait: float) -> Retry:
        return Retry(
            operation=self.plan.name,
            attempt=attempt,
            target=target,
            next_target=next_target,
            failure=from_json(failure),
            wait=wait,
            error=self._latest,
        )

    def _wait(self, seconds: float | None) -> Generator[Wait, None, None]:
        if seconds is None:
            yield Wait(None)
        elif _testing.skips_waits and self.machine.skip_wait(True):
            yield Wait(0)
        elif self.plan.is_gated or self.write is not None:
            yield Wait(seconds)
        else:
            yield Wait(ceil(seconds * 1000) / 1000, is_plain=True)
            # A test may have replaced `sleep`, and then polling again would spin.
            self.machine.skip_wait(False)

    def _verify(self, key: str | None) -> Generator[Any, Any, None]:
        assert self.write is not None and self.write.verify is not None
        token = write_key.set(key)
        try:
            verdict = yield self.write.verify()
        except Exception as error:
            if passes_through(error):
                raise
            logger.warning("%s: `verify` raised %s, so it cannot tell", self.plan.name, type(error).__name__)
            verdict = None
        finally:
            write_key.reset(token)
        if isinstance(verdict, Happened):
            self.machine.verdict(True, self.write.result_text(verdict.result))
        elif verdict is None or isinstance(verdict, bool):
            self.machine.verdict(verdict, None)
        else:
            raise TypeError(
                f"`verify` must return Happened(result), True, False or None, not a {type(verdict).__name__}"
            )

    def _replayed(self) -> End | None:
        text, is_error = self.machine.replay() or (None, False)
        if self.write is None or text is None or is_error:
            return None
        try:
            return End(self.write.stored_result(text))
        except Exception:
            # The write must not look as if it had failed because its result cannot be read.
            return None

    def _give_up(self) -> Generator[Any, Any, End | None]:
        error = error_of(self.machine, self.report(), self._errors)
        answer = (yield self.hooks.on_failure(error)) if self.hooks.on_failure else GIVE_UP
        if answer is RETRY and self.machine.try_again():
            return None
        if isinstance(answer, Happened):
            self._resolve(answer.result)
            return End(answer.result)
        if answer is None or answer is GIVE_UP or answer is RETRY:
            return End(error.value) if isinstance(error, Rejected) else End(error=error)
        return End(answer)

    def _resolve(self, result: Any) -> None:
        refusal = self.machine.refusal()
        if self.write is not None and refusal and (unknown := json.loads(refusal[0]).get("write")):
            open_store(self.write.store).resolve_as_happened(unknown["id"], self.write.result_text(result))
