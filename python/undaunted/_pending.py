"""The writes in doubt, and settling one."""

from __future__ import annotations

import json
import warnings
from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import datetime, timezone
from typing import Any

from undaunted._errors import AlreadySettled, CannotSettle, NoSuchWrite
from undaunted._stores import Location, missing_file, open_store

_ERRORS = {"no_such_write": NoSuchWrite, "already_settled": AlreadySettled}


@dataclass(frozen=True, kw_only=True)
class PendingWrite:
    """A write that may or may not have taken effect.

    `summary` is an excerpt of its arguments, to read. `arguments` has those that the ledger can give back exactly,
    and `withheld` names the rest; if it does not even know their names, `arguments` is `None`. `includes` has the
    writes made inside it that are in doubt too, which are settled with it.
    """

    id: str
    operation: str
    key: str
    summary: str
    labels: Mapping[str, str]
    started_at: datetime
    still_running: bool
    arguments: Mapping[str, Any] | None = field(repr=False)
    withheld: tuple[str, ...] = field(repr=False)
    includes: tuple[PendingWrite, ...] = field(repr=False)


def pending(*, store: Location | None = None) -> list[PendingWrite]:
    """The writes whose outcome is unknown, oldest first. Raises `OSError` if the store cannot be read."""
    if path := missing_file(store):
        # A mistyped path must not pass for a ledger with nothing in it.
        warnings.warn(f"there is no ledger at {path}: nothing has been written to it, or it is mistyped", stacklevel=2)
        return []
    return [_read(fields) for fields in _value(open_store(store).pending())]


def resolve(
    id: str,
    *,
    happened: bool,
    result: Any = None,
    note: str | None = None,
    by: str | None = None,
    store: Location | None = None,
) -> PendingWrite:
    """Records whether a write in doubt happened. If it did, a repeat gets `result`; if not, a repeat runs.

    `result` is stored as JSON. `note` and `by`, which is this process's user by default, go into the history. Raises
    `AlreadySettled`, `NoSuchWrite`, or `CannotSettle` for a write that is still running and so may happen yet.
    """
    if not isinstance(happened, bool):
        raise TypeError(f"`happened` must be True or False, not {happened!r}")
    if result is not None and not happened:
        raise ValueError("a write that did not happen has no `result`")
    text = None if result is None else json.dumps(result, default=_as_json)
    return _settle(store, id, happened=happened, result=text, note=note, by=by)


def reopen(id: str, *, note: str | None = None, by: str | None = None, store: Location | None = None) -> PendingWrite:
    """Withdraws a mistaken settlement, so that the write is in doubt again. Raises `CannotSettle` if it cannot be."""
    return _settle(store, id, happened=None, note=note, by=by)


def _settle(store: Location | None, id: str, **finding: object) -> PendingWrite:
    if not isinstance(id, str):
        raise TypeError(f"`id` must be a write's id, as text, not a {type(id).__name__}")
    if path := missing_file(store):
        raise NoSuchWrite(f"there is no ledger at {path}")
    return _read(_value(open_store(store).settle(json.dumps({"id": id, **finding}))))


def _as_json(value: Any) -> Any:
    return value.model_dump(mode="json") if hasattr(value, "model_dump") else str(value)


def _value(answer: str) -> Any:
    fields = json.loads(answer)
    if "reason" in fields:
        raise _ERRORS.get(fields["reason"], CannotSettle)(fields["message"])
    return fields["value"]


def _read(fields: dict[str, Any]) -> PendingWrite:
    kept = fields["arguments"]
    return PendingWrite(
        **{name: fields[name] for name in ("id", "operation", "key", "summary", "labels", "still_running")},
        started_at=datetime.fromtimestamp(fields["started_at_ms"] / 1000, timezone.utc),
        arguments=kept and kept["values"],
        withheld=tuple(kept["withheld"]) if kept else (),
        includes=tuple(map(_read, fields["includes"])),
    )
