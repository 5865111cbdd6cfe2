"""A write's claim on the ledger, and the text in which its result is kept there."""

from __future__ import annotations

import json
import re
import uuid
from collections import OrderedDict
from collections.abc import Callable, Mapping
from contextlib import suppress
from contextvars import ContextVar
from dataclasses import KW_ONLY, dataclass, field
from typing import Any

from undaunted import _native
from undaunted._driver.arguments import canonical
from undaunted._driver.attempt import Attempt
from undaunted._errors import describe
from undaunted._log import logger
from undaunted._stores import Location, open_store

# What JSON cannot hold is kept here, for repeats in this process. Pickle would let whoever can write
# to the store run code in every reader.
_MOST_REMEMBERED = 256
_remembered: OrderedDict[str, Any] = OrderedDict()
_NOT_JSON = "kept in memory as "
_ERROR_NAME = re.compile(rf"\[{_NOT_JSON}(\w+)\] ")
_LONGEST_JSON = 1 << 20

write_key: ContextVar[str | None] = ContextVar("undaunted_key", default=None)
running_write: ContextVar[Attempt | None] = ContextVar("undaunted_running_write", default=None)
"""The attempt of the innermost write that the running code is inside."""


def current_key() -> str | None:
    """Inside a write or its `verify`, the key to give the receiver. It is the same for every attempt."""
    return write_key.get()


@dataclass(frozen=True)
class Happened:
    """The finding that a write in doubt took effect, with what it would have returned."""

    result: Any = None


@dataclass(frozen=True)
class Write:
    """One call of a tool that has side effects."""

    operation: str
    arguments: Any
    _: KW_ONLY
    key: str | None = None
    scope: str = ""
    call_id: str | None = None
    store: Location | None = None
    verify: Callable[[], Any] | None = None
    encode: Callable[[Any], str] | None = None
    decode: Callable[[str], Any] | None = None
    unknown_hold: float | None = None
    keep_for: float | None = None
    made_at: float | None = None
    """When its caller decided on it, as `time.time()` gives it, if it may have waited since."""

    labels: Mapping[str, object] = field(default_factory=dict)

    def claim(self) -> _native.Write:
        (arguments, inexact), outer = canonical(self.arguments), running_write.get()
        description = {
            "operation": self.operation,
            "arguments": arguments,
            "inexact": inexact,
            "key": self.key,
            "scope": self.scope,
            "call_id": self.call_id,
            "unknown_hold": self.unknown_hold,
            "keep_for": self.keep_for,
            "made_at": self.made_at,
            "labels": {_text(name): _text(value) for name, value in self.labels.items() if value is not None},
            "within": outer and outer.write_id,
        }
        return _native.Write(open_store(self.store), json.dumps(description))

    def result_text(self, result: Any) -> str:
        """Never raises: the write has happened, and must be recorded whatever it returned."""
        try:
            text = self.encode(result) if self.encode else exact_json(result)
            if text is not None and len(text.encode()) <= _LONGEST_JSON:
                return text
        except Exception as error:
            logger.warning("%s: its result could not be encoded (%s)", self.operation, type(error).__name__)
        return _NOT_JSON + _remember(result)

    def stored_result(self, text: str) -> Any:
        """Raises `LookupError` if the result was kept only in a memory that no longer has it."""
        if text.startswith(_NOT_JSON):
            return _remembered[text.removeprefix(_NOT_JSON)]
        return self.decode(text) if self.decode else plain_result(text)


def plain_result(text: str) -> Any:
    """A result that is stored as JSON, or as the text that a person gave to `undaunted resolve`."""
    try:
        return json.loads(text)
    except ValueError:
        return text


def error_text(error: Exception) -> str:
    """The name under which this process remembers the exception, then its description."""
    return f"[{_NOT_JSON}{_remember(error)}] {describe(error)[:2000]}"


def without_names(message: str) -> str:
    """A message that quotes an `error_text`, fit to be read."""
    return _ERROR_NAME.sub("", message)


def stored_error(text: str) -> Exception | None:
    """The exception that `error_text` was given, if this process still has it."""
    name = _ERROR_NAME.match(text)
    error = name and _remembered.get(name[1])
    return error if isinstance(error, Exception) else None


def _text(value: object) -> str:
    return str(value).encode(errors="backslashreplace").decode()


def exact_json(value: Any) -> str | None:
    """Its JSON, if that reads back as the very same value."""
    with suppress(TypeError, ValueError, RecursionError):
        text = json.dumps(value)
        # Equality would pass an enum for its value, or a subclass for a plain dict.
        if repr(json.loads(text)) == repr(value):
            return text
    return None


def _remember(value: Any) -> str:
    name = uuid.uuid4().hex
    _remembered[name] = value
    if len(_remembered) > _MOST_REMEMBERED:
        _remembered.popitem(last=False)
    return name
