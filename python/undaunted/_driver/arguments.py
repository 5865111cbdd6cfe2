"""A write's arguments as JSON that is the same whenever, and in whichever process, they are the same."""

from __future__ import annotations

import dataclasses
import hashlib
import json
import math
import re
from collections.abc import Mapping, Set
from contextlib import suppress
from enum import Enum
from typing import Any

_DEEPEST = 50
_ADDRESS = re.compile(r" at 0x[0-9a-fA-F]+")


def canonical(arguments: Any) -> tuple[Any, list[str]]:
    """The arguments as JSON values, and the names of those that this has changed."""
    plain = _plain(arguments, ())
    changed = (
        [name for name in plain if not _is_same(plain[name], arguments.get(name))] if type(arguments) is dict else []
    )
    return plain, changed


def _is_same(plain: Any, original: Any) -> bool:
    # An array's `==` gives no yes or no.
    with suppress(Exception):
        return type(plain) is type(original) and bool(plain == original)
    return False


def _plain(value: Any, within: tuple[int, ...]) -> Any:
    if isinstance(value, Enum):
        value = value.value
    if value is None or isinstance(value, bool):
        return value
    if isinstance(value, str):
        return value.encode(errors="backslashreplace").decode()
    if isinstance(value, int):
        # The engine would round a larger one, and take two ids for the same.
        return value if -(2**63) <= value < 2**64 else hex(value)
    if isinstance(value, float):
        return value if math.isfinite(value) else repr(value)
    if isinstance(value, bytes | bytearray | memoryview):
        return f"sha256:{hashlib.sha256(value).hexdigest()}"
    if id(value) in within:
        return "..."
    if len(within) >= _DEEPEST:
        raise ValueError(f"a write's arguments may be nested at most {_DEEPEST} deep")
    within = (*within, id(value))
    if isinstance(value, Mapping):
        return {_name(key, within): _plain(item, within) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item, within) for item in value]
    if isinstance(value, Set):
        return sorted((_plain(item, within) for item in value), key=json.dumps)
    return _plain(_contents(value), within)


def _name(key: Any, within: tuple[int, ...]) -> str:
    plain = _plain(key, within)
    return plain if isinstance(plain, str) else json.dumps(plain)


def _contents(value: Any) -> Any:
    if not isinstance(value, type):
        if dataclasses.is_dataclass(value):
            return {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
        if hasattr(type(value), "model_dump"):
            return value.model_dump()
    text = repr(value)
    if not _ADDRESS.search(text):
        return text
    # Most likely a client or a session, whose address and inner state differ from run to run.
    fields = getattr(value, "__dict__", {}).items()
    simple = {name: item for name, item in fields if name[0] != "_" and isinstance(item, str | int | float)}
    return {_ADDRESS.sub("", text): simple}
