"""Which exception a failed call raises, and what is attached to it."""

from __future__ import annotations

import json
from collections.abc import Mapping
from dataclasses import dataclass, replace
from urllib.parse import urlsplit

from undaunted import _native
from undaunted._classify.lineage import antecedents, attribute, causes
from undaunted._driver.write import stored_error, without_names
from undaunted._errors import (
    AlreadyDone,
    KeyConflict,
    OutcomeUnknown,
    RewordedInDoubt,
    Unavailable,
    WriteRefused,
    describe,
)
from undaunted._report import Report, WriteIdentity

_ACCOUNT = "_undaunted"
_LONGEST_QUOTE = 500
_REFUSALS: dict[str, type[WriteRefused]] = {"conflict": KeyConflict, "reworded": RewordedInDoubt}


@dataclass(frozen=True)
class _Account:
    report: Report
    for_model: str
    note: str | None
    in_doubt: bool
    write: WriteIdentity | None
    command: str | None


def report_of(error: BaseException) -> Report | None:
    """The report of the call that raised this exception."""
    account: _Account | None = vars(error).get(_ACCOUNT)
    return account.report if account else None


def for_model(error: BaseException) -> str:
    """A short message about a failed call, honest about what a model should do next."""
    account: _Account | None = vars(error).get(_ACCOUNT)
    return account.for_model if account else f"Error: {describe(error)}"


def write_of(error: BaseException) -> WriteIdentity | None:
    """The write that a failed call made, or the one inside it that is in doubt."""
    account: _Account | None = vars(error).get(_ACCOUNT)
    return account.write if account else None


def resolve_command(error: BaseException) -> str | None:
    """For an operator, the shell command that settles that write, lacking only its last flag."""
    account: _Account | None = vars(error).get(_ACCOUNT)
    return account.command if account else None


def in_doubt(error: BaseException) -> bool:
    """Whether it comes from a write that may have happened, through however many calls around that."""
    return _doubt(error) is not None


def _doubt(error: BaseException) -> _Account | None:
    accounts = (vars(cause).get(_ACCOUNT) for cause in antecedents(error))
    return next((account for account in accounts if account and account.in_doubt), None)


def error_of(
    machine: _native.Machine, report: Report, errors: Mapping[int, Exception], verify_error: Exception | None
) -> Exception:
    """The exception for a call that has failed. `errors` has each target's last."""
    leading = machine.leading_target()
    original = None if leading is None else errors.get(leading)
    message = without_names(machine.for_model(None if original is None else describe(original)))
    lines = [report.summary, *_others(report, errors, original)]
    command = None

    if replay := machine.replay():
        stored = stored_error(replay[0]) if replay[0] and replay[1] else None
        error = AlreadyDone(message.removeprefix("Error: ")) if stored is None else stored
    elif refusal := machine.refusal():
        fields, text = json.loads(refusal[0]), refusal[1]
        command = fields.get("command")
        if verify_error is not None:
            text += f". `verify` could not tell, because it raised {describe(verify_error)[:_LONGEST_QUOTE]}"
        if original is not None and report.outcome == "unknown" and report.failures[-1].kind == "other":
            # Callers catch their own exceptions by type.
            error, lines = original, [text]
        else:
            kind = _REFUSALS.get(fields["reason"]) or (OutcomeUnknown if report.outcome == "unknown" else WriteRefused)
            error = kind(text if original is None else f"{text}. The attempt ended with {describe(original)}")
            error.__cause__ = original
    else:
        error = Unavailable(report.summary) if original is None else original

    is_unknown = report.outcome == "unknown"
    if not machine.refusal() and (inner := _doubt(error)):
        # A write inside this call is in doubt, and that is what the reader must act on.
        _attach(error, replace(inner, report=report))
    else:
        is_news = report.attempt_count > 1 or is_unknown or _has_advice(report)
        note = "\n".join(lines) if error is original and is_news else None
        _attach(error, _Account(report, message, note, is_unknown, report.write, command))
    if isinstance(error, WriteRefused) and (write := write_of(error)):
        error.write_id, error.key = write.id, write.key
    return error


def _has_advice(report: Report) -> bool:
    return report.retry_after is not None or any(_native.advice(failure.kind) for failure in report.failures)


def _others(report: Report, errors: Mapping[int, Exception], leading: Exception | None) -> list[str]:
    """A line for each error that the leading one would hide, and for an address that its message leaves out."""
    names = {attempt.target_index: attempt.target for attempt in report.attempts}
    lines = []
    for index, error in sorted(errors.items()):
        address = _address(error)
        if address or error is not leading:
            lines.append(f"  {names.get(index)}{address}: {describe(error)[:_LONGEST_QUOTE]}")
    return lines


def _address(error: Exception) -> str:
    for cause in causes(error):
        if url := attribute(attribute(cause, "request"), "url"):
            parts = urlsplit(str(url))
            # The query and the user may hold keys.
            return f" ({parts.scheme}://{parts.netloc.rpartition('@')[2]}{parts.path})"
    return ""


def _attach(error: Exception, account: _Account) -> None:
    # Through `vars`, since an exception may be frozen. One object may also be raised by many calls.
    attributes = vars(error)
    earlier = attributes.get(_ACCOUNT)
    notes = [note for note in attributes.get("__notes__", ()) if earlier is None or note != earlier.note]
    attributes[_ACCOUNT] = account
    if account.note or "__notes__" in attributes:
        attributes["__notes__"] = [*notes, account.note] if account.note else notes
