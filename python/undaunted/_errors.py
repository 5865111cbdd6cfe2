"""The exceptions that a tool may raise to say what happened, and those raised when there is no original."""

from __future__ import annotations


class ToolCallError(Exception):
    """Raised by a tool, to say whether its failure is worth retrying."""

    def __init__(self, tool_name: str, message: str, retryable: bool = True) -> None:
        super().__init__(tool_name, message, retryable)
        self.tool_name = tool_name
        self.message = message
        self.retryable = retryable

    def __str__(self) -> str:
        return f"{self.tool_name}: {self.message}"


class NotApplied(Exception):
    """Raised by a write, to vouch that it changed nothing and may run again.

    Raised `from` another error, it is classified as that one. On its own it is retried.
    """


class Unavailable(Exception):
    """Nothing was sent, because no target's gate let the call through in time."""


class WriteRefused(Exception):
    """The ledger did not let a write be sent, or sent again. The message tells an operator what to do.

    `write_id` and `key` name the write, if the ledger has a record of it.
    """

    write_id: str | None = None
    key: str | None = None


class KeyConflict(WriteRefused):
    """The key belongs to a write with other arguments."""


class OutcomeUnknown(WriteRefused):
    """The write may or may not have taken effect. Its `__cause__` is the error that it met, if any."""


class RewordedInDoubt(KeyConflict, OutcomeUnknown):
    """The key belongs to a write with other arguments, which may or may not have taken effect."""


class AlreadyDone(WriteRefused):
    """The write has already run, and its result or its error cannot be given again."""


class CannotSettle(Exception):
    """`resolve` or `reopen` changed nothing. The message says why."""


class AlreadySettled(CannotSettle):
    """The write is no longer in doubt. The message says how it was settled, by whom and when."""


class NoSuchWrite(CannotSettle, LookupError):
    """The store knows no write with this id."""


def describe(error: BaseException) -> str:
    """An error's type and message, as text that is safe to encode."""
    try:
        message = str(error)
    except Exception:
        message = "<unprintable>"
    name = type(error).__name__
    return (f"{name}: {message}" if message else name).encode(errors="replace").decode()
