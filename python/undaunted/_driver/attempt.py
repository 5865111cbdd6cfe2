"""One attempt, as the function that makes it sees it."""

from __future__ import annotations

import json
from typing import Literal, TypeAlias

from undaunted._classify.response import header_pairs
from undaunted._failure import Failure, from_json
from undaunted._native import Machine

Order: TypeAlias = tuple[int, int, float | None, str | None]
"""The machine's order for an attempt: its target's index, its number, its timeout and its key."""

Signal: TypeAlias = Literal[
    "bytes",
    "progress",
    "content",
    "committed",
    "answered",
    "stalled",
    "paused",
    "resumed",
    "write_began",
    "write_settled",
]


class Abandoned(BaseException):
    """Unwinds an attempt that timed out, or lost to another. No `except Exception` on its way can stop it."""


class Attempt:
    """Tells the machine how an attempt is going. Its methods may be called from any thread."""

    is_abandoned = False
    """Whether its caller has stopped waiting for it."""

    remark: Failure | None = None
    """What the report is to say of a stream that ends well."""

    timeout_error: Exception | None = None
    """What stands for its own error, if it timed out."""

    def __init__(self, machine: Machine, order: Order) -> None:
        self.target_index, self.number, self.timeout, self.key = order
        self.machine = machine

    @property
    def write_id(self) -> str | None:
        """The id under which the ledger has this write."""
        return self.machine.write_id()

    def signal(self, signal: Signal) -> bool:
        """Returns whether the attempt is still wanted."""
        return self.machine.signal(self.number, signal)

    def insist(self, signal: Signal) -> None:
        """As `signal`, but raises `Abandoned` if the attempt is no longer wanted, so that it shows nobody anything."""
        if not self.signal(signal):
            raise Abandoned

    def content(self) -> None:
        """Notes streamed content, which wins any race."""
        self.insist("content")

    def commit(self) -> None:
        """Notes that output is about to reach the caller, so that this attempt is the last."""
        self.insist("committed")

    def changed(self, words: str) -> None:
        """Notes for the report how its request differs from the caller's."""
        self.machine.changed(self.number, words)

    def headers(self, headers: object) -> None:
        """Passes on a response's headers, for the rate limits in them."""
        if headers is not None and (pairs := header_pairs(headers)):
            self.machine.headers(self.number, pairs)

    def taught(self, code: str, message: str) -> Failure | None:
        """What the user's rules make of an error code, if one of them matches it."""
        failure = self.machine.taught(json.dumps({"error": {"code": code, "message": message}}))
        return None if failure is None else from_json(failure)
