"""The stores that this process has open."""

from __future__ import annotations

import atexit
import os
from functools import lru_cache
from typing import TypeAlias
from weakref import WeakSet

from undaunted import _native

Location: TypeAlias = str | os.PathLike[str]
"""The path of a SQLite file, or a `redis://` URL."""

_open: WeakSet[_native.Store] = WeakSet()


def open_store(location: Location | None) -> _native.Store:
    """The store at `location`, or the user's own. Nothing is created or contacted until a write needs it."""
    if location is None:
        return _opened(None, os.environ.get("XDG_STATE_HOME"), os.environ.get("HOME"))
    text = os.fspath(location)
    if not text:
        raise ValueError("`store` is empty: give a path or a redis:// URL, or None for the default")
    return _opened(text if "://" in text else os.path.abspath(os.path.expanduser(text)))


@lru_cache(maxsize=64)
def _opened(location: str | None, *_depends_on: str | None) -> _native.Store:
    store = _native.Store(location)
    _open.add(store)
    return store


@atexit.register
def _flush() -> None:
    """A late result or a cancellation is recorded in the background, and would be lost at exit."""
    for store in list(_open):
        store.flush()
    _native.flush_log()
