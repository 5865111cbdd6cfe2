"""The account of a call."""

from __future__ import annotations

import json
import math
from dataclasses import KW_ONLY, dataclass, field
from typing import Any, Literal

from undaunted import _native
from undaunted._failure import Failure, from_fields


@dataclass(frozen=True)
class Usage:
    """The tokens that a model call used. `input_tokens` includes the cached ones."""

    input_tokens: int
    output_tokens: int
    _: KW_ONLY
    cached_input_tokens: int = 0

    def __post_init__(self) -> None:
        for name, count in vars(self).items():
            if not hasattr(count, "__index__"):
                raise TypeError(f"`{name}` must be a whole number, not a {type(count).__name__}")
            if not 0 <= count < 2**64:
                raise ValueError(f"`{name}` must be a count of tokens, not {count}")


@dataclass(frozen=True)
class Prices:
    """What a target charges for a million tokens, in whatever currency you count in."""

    input: float
    output: float
    _: KW_ONLY
    cached_input: float | None = None

    def __post_init__(self) -> None:
        for name, price in vars(self).items():
            if price is None and name == "cached_input":
                continue
            if not hasattr(price, "__float__"):
                raise TypeError(f"the price `{name}` must be a number, not {price!r}")
            if not 0 <= price < math.inf:
                raise ValueError(f"the price `{name}` must be 0 or more, not {price}")


@dataclass(frozen=True, kw_only=True)
class Retry:
    """A failed attempt, and what is planned next: `next_target`, in about `wait` seconds."""

    operation: str
    attempt: int
    target: str
    next_target: str
    failure: Failure
    wait: float
    error: Exception


@dataclass(frozen=True, kw_only=True)
class AttemptReport:
    """One attempt, and the `wait` before it. Times are in seconds.

    A `hedge` was started beside an overdue attempt. One is `cancelled` if another won, or its caller left.
    `changes` say how its request differed from the caller's.
    """

    number: int
    target: str
    target_index: int
    wait: float
    duration: float
    failure: Failure | None
    hedge: bool = False
    cancelled: bool = False
    changes: tuple[str, ...] = ()


@dataclass(frozen=True)
class WriteIdentity:
    """Which write a call made: its `id` in the ledger, and the `key` that its receiver was given."""

    id: str
    key: str


@dataclass(frozen=True, kw_only=True)
class Report:
    """What happened in one call. Times are in seconds.

    `errors` has each failed target's last exception. Nothing else in it holds an API key, prompt or answer.
    """

    operation: str
    outcome: Literal["success", "failure", "unknown", "cancelled"]
    gave_up: str | None
    target: str | None
    replayed: bool
    attempts: tuple[AttemptReport, ...]
    latency: float
    waited: float
    retry_after: float | None
    usage: Usage | None
    cost: float | None
    summary: str
    limit: str | None = None
    write: WriteIdentity | None = None
    errors: tuple[Exception, ...] = field(compare=False, repr=False)
    _json: str = field(repr=False)
    _table: str = field(repr=False)

    @property
    def attempt_count(self) -> int:
        """How many attempts were made, over all targets."""
        return self.attempts[-1].number if self.attempts else 0

    @property
    def failures(self) -> list[Failure]:
        """The failure of each attempt that had one."""
        return [attempt.failure for attempt in self.attempts if attempt.failure]

    @property
    def hedges(self) -> int:
        """How many attempts were started beside an overdue one."""
        return sum(attempt.hedge for attempt in self.attempts)

    @property
    def guesses(self) -> int:
        """How many of the failures no rule recognised."""
        return sum(failure.guessed for failure in self.failures)

    def to_dict(self) -> dict[str, Any]:
        """The report as JSON values, in the form that every front of Undaunted uses."""
        fields: dict[str, Any] = json.loads(self._json)
        return fields

    def __str__(self) -> str:
        return self._table

    def __getstate__(self) -> dict[str, Any]:
        # A report travels with its exception, and must not be what stops that from being pickled.
        return {**vars(self), "errors": ()}


def read_report(machine: _native.Machine, errors: tuple[Exception, ...]) -> Report:
    return report_from(*machine.report(), errors=errors)


def report_from(text: str, summary: str, table: str, *, errors: tuple[Exception, ...]) -> Report:
    fields = json.loads(text)
    retry_after = fields.get("retry_after_ms")
    return Report(
        operation=fields["operation"],
        outcome=fields["outcome"],
        gave_up=fields.get("gave_up"),
        target=fields["target"],
        replayed=fields.get("replayed", False),
        attempts=tuple(map(_read_attempt, fields["attempts"])),
        latency=fields["latency_ms"] / 1000,
        waited=fields["waited_ms"] / 1000,
        retry_after=None if retry_after is None else retry_after / 1000,
        usage=Usage(**fields["usage"]) if "usage" in fields else None,
        cost=fields.get("cost"),
        summary=summary,
        limit=fields.get("limit"),
        write=WriteIdentity(fields["write"]["id"], fields["write"]["key"]) if "write" in fields else None,
        errors=errors,
        _json=text,
        _table=table,
    )


def _read_attempt(fields: dict[str, Any]) -> AttemptReport:
    return AttemptReport(
        number=fields["number"],
        target=fields["target"],
        target_index=fields["target_index"],
        wait=fields["wait_ms"] / 1000,
        duration=fields["duration_ms"] / 1000,
        failure=fields["failure"] and from_fields(fields["failure"]),
        hedge=fields.get("hedge", False),
        changes=tuple(fields.get("changes", ())),
        cancelled=fields.get("cancelled", False),
    )
