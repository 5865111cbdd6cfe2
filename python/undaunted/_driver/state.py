"""What a call tells its machine, and asks of the user's hooks, written once for sync and async code."""

from __future__ import annotations

import json
import warnings
from collections.abc import Callable, Generator
from dataclasses import dataclass
from typing import Any, TypeAlias

from undaunted import _native
from undaunted._classify import passes_through
from undaunted._classify.lineage import attribute
from undaunted._driver import nesting, tracing
from undaunted._driver.attempt import Abandoned, Attempt
from undaunted._driver.failing import error_of
from undaunted._driver.hooks import GIVE_UP, RETRY, Hooks, Rejected
from undaunted._driver.judging import account_of, remark_account
from undaunted._driver.plan import Plan
from undaunted._driver.timeout import timeout_error
from undaunted._driver.write import Happened, Write, error_text, write_key
from undaunted._failure import Failure, from_json
from undaunted._log import logger
from undaunted._report import Report, Retry, Usage, read_report
from undaunted._stores import open_store


@dataclass(frozen=True)
class End:
    """How the call ended. The error is carried, as a generator cannot raise a user's `StopIteration`."""

    value: Any = None
    error: BaseException | None = None
    is_own: bool = False
    """Whether the value is what an attempt returned."""

    def result(self) -> Any:
        if self.error is not None:
            raise self.error
        return self.value


@dataclass(frozen=True)
class Limited:
    """A hook for the runner to call, and to stop waiting for after `seconds`."""

    function: Callable[[], Any]
    seconds: float | None
    may_change_thread: bool


Requests: TypeAlias = Generator[Any, Any, "End | None"]
"""Yields what only a runner can finish: a `Limited`, or a hook's answer, which may need awaiting."""


class CallState:
    """The state of one call."""

    _latest_error: Exception
    _interrupt: Exception | None = None
    _verify_error: Exception | None = None
    _has_warned_of_usage = False

    def __init__(
        self, plan: Plan, hooks: Hooks, write: Write | None = None, machine: _native.Machine | None = None
    ) -> None:
        self.plan = plan
        self.hooks = hooks
        self.write = write
        self.machine = machine or _native.Machine(
            plan.native,
            bool(hooks.repair or hooks.revise),
            write.claim() if write else None,
            bool(write and write.verify),
            plan.tokens,
        )
        self._errors: dict[int, Exception] = {}
        """Each target's last."""
        self._answers: dict[int, End] = {}
        """By attempt, those with which the machine may yet finish."""
        self._around = nesting.begin_write() if write else ()
        self.trace = tracing.begin(plan, self.machine)

    def report(self) -> Report:
        """The account of the call so far."""
        return read_report(self.machine, tuple(error for _, error in sorted(self._errors.items())))

    def target_name(self, attempt: Attempt) -> str:
        return self.plan.targets[attempt.target_index].name

    def ended(self, attempt: Attempt, value: Any, error: BaseException | None) -> None:
        """Takes an attempt's value or exception, and raises that again if it is no failure."""
        if attempt.is_abandoned:
            self._ended_late(attempt, value, error)
        elif error is not None:
            if isinstance(error, Rejected):
                self.count(attempt, self.usage_in(error.value))
            self._raised(attempt, error)
        else:
            self._returned(attempt, value)

    def completed(self, attempt: Attempt, value: Any, remark: Failure | None) -> None:
        self._answers[attempt.number] = End(value, is_own=True)
        if self.write is not None:
            self.machine.succeed(attempt.number, self.write.result_text(value))
        elif remark is not None:
            self.machine.fail(attempt.number, remark_account(remark))
        else:
            self.machine.succeed(attempt.number)

    def abandoned(self, attempt: Attempt, *, timed_out: bool) -> None:
        attempt.is_abandoned = True
        if timed_out:
            error = timeout_error(self.target_name(attempt), None if self.plan.is_streaming else attempt.timeout)
            self._latest_error = self._errors[attempt.target_index] = attempt.timeout_error = error

    def leave(self) -> None:
        self.machine.cancel()
        self._end_trace()
        self._tell_outer_calls()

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

    def count(self, attempt: Attempt, usage: Usage | None) -> None:
        if usage is not None:
            self.machine.usage(attempt.number, usage.input_tokens, usage.output_tokens, usage.cached_input_tokens)

    def answer(self, step: str, details: Any) -> Requests:
        """Carries out a step that is not about a running attempt."""
        hooks = self.hooks
        if step == "retrying" and hooks.on_retry:
            yield hooks.on_retry(self._retry(*details))
        elif step == "repair" and hooks.repair:
            self.machine.repaired(bool((yield hooks.repair(self._latest_error))))
        elif step == "repair" and hooks.revise:
            target_index, is_too_long = details
            self.machine.repaired(hooks.revise(target_index, self._latest_error, is_too_long))
        elif step == "verify":
            yield from self._verify(*details)
        elif step == "finish":
            return (yield from self._finish(details))
        return None

    def _returned(self, attempt: Attempt, value: Any) -> None:
        if self.plan.is_for_model:
            attempt.headers(attribute(value, "headers"))
        self.count(attempt, self.usage_in(value))
        failure = self.hooks.inspect(value) if self.hooks.inspect else None
        if failure is None or failure.circumstance == "answered":
            self.completed(attempt, value, failure)
        else:
            self._raised(attempt, Rejected(value, failure))

    def _raised(self, attempt: Attempt, error: BaseException) -> None:
        if isinstance(error, Abandoned) and not attempt.signal("bytes"):
            # The machine has already abandoned the attempt, and the runner will hear of that at its next poll.
            return
        if not isinstance(error, Exception) or (passes_through(error) and self.write is None):
            raise error
        if self.write is not None and passes_through(error):
            self.machine.suspend(attempt.number, self.write.call_id)
            self._interrupt = error
        elif self._fail(attempt, error):
            self._latest_error = self._errors[attempt.target_index] = error
            if isinstance(error, Rejected) and error.failure.circumstance == "suspect":
                self._answers[attempt.number] = End(error.value)

    def _fail(self, attempt: Attempt, error: Exception) -> bool:
        text = error_text(error) if self.write else ""
        return self.machine.fail(attempt.number, account_of(error, self.plan, self.hooks, text))

    def _ended_late(self, attempt: Attempt, value: Any, error: BaseException | None) -> None:
        """A write's end still counts for a repeat. Of any other attempt, only a cancellation by the caller does."""
        if self.write is not None:
            try:
                if error is None:
                    self.machine.succeed(attempt.number, self.write.result_text(value))
                elif isinstance(error, Exception) and not passes_through(error):
                    self._fail(attempt, error)
            finally:
                self.machine.forget(attempt.number)
        elif isinstance(error, Abandoned) and attempt.timeout_error:
            # Its traceback shows where the attempt was stuck.
            attempt.timeout_error.__cause__ = error.__cause__
        elif error is not None and not isinstance(error, Abandoned) and passes_through(error):
            raise error

    def _end_trace(self) -> None:
        if self.trace:
            self.trace.finish()

    def _tell_outer_calls(self) -> None:
        if self._around and self.report().outcome != "unknown":
            around, self._around = self._around, ()
            nesting.settle_write(around)

    def _retry(self, attempt: int, target: str, next_target: str, failure: str, wait: float) -> Retry:
        return Retry(
            operation=self.plan.name,
            attempt=attempt,
            target=target,
            next_target=next_target,
            failure=from_json(failure),
            wait=wait,
            error=self._latest_error,
        )

    def _verify(self, key: str | None, seconds: float | None) -> Generator[Any, Any, None]:
        assert self.write is not None and self.write.verify is not None
        self._verify_error = None
        token = write_key.set(key)
        try:
            verdict = yield Limited(self.write.verify, seconds, self.plan.has_chosen_time_limit)
        except Exception as error:
            if passes_through(error):
                raise
            logger.warning(
                "%s: `verify` raised %s, so it cannot tell", self.plan.name, type(error).__name__, exc_info=error
            )
            verdict, self._verify_error = None, error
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

    def _finish(self, winner: int | None) -> Requests:
        if self._interrupt is not None:
            self._end_trace()
            self._tell_outer_calls()
            return End(error=self._interrupt)
        end = self._answers.get(winner or 0) or self._replayed() or (yield from self._give_up())
        if end is not None:
            self._end_trace()
            self._tell_outer_calls()
            if self.hooks.on_report:
                yield self.hooks.on_report(self.report())
        return end

    def _replayed(self) -> End | None:
        text, is_error = self.machine.replay() or (None, False)
        if self.write is None or text is None or is_error:
            return None
        try:
            return End(self.write.stored_result(text))
        except Exception:
            # The write must not look as if it had failed because its result cannot be read.
            return None

    def _give_up(self) -> Requests:
        error = error_of(self.machine, self.report(), self._errors, self._verify_error)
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
