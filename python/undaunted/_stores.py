"""The stores that this process has open."""

from __future__ import annotations

import atexit
import os
from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache
from typing import TypeAlias
from weakref import WeakSet

from undaunted import _native

Location: TypeAlias = str | os.PathLike[str]
"""The path of a SQLite file, a `redis://` URL, or `":memory:"` for a ledger that this process alone has."""

_open: WeakSet[_native.Store] = WeakSet()
_MEMORY = ":memory:"
_memory = _native.Store(_MEMORY)
_is_memory_only = False


def open_store(location: Location | None) -> _native.Store:
    """The store at `location`, or the user's own. Nothing is created or contacted until a write needs it."""
    path_or_url = _resolved(location)
    if path_or_url == _MEMORY:
        return _memory
    if path_or_url is None:
        return _opened(None, os.environ.get("XDG_STATE_HOME"), os.environ.get("HOME"))
    return _opened(path_or_url)


def missing_file(location: Location | None) -> str | None:
    """The path that `location` names, if that is a file which does not exist."""
    path = _resolved(location)
    return None if path is None or path == _MEMORY or "://" in path or os.path.exists(path) else path


@contextmanager
def memory_only() -> Iterator[None]:
    """Makes every location stand for one new ledger in memory."""
    global _memory, _is_memory_only
    before = _memory, _is_memory_only
    _memory, _is_memory_only = _native.Store(_MEMORY), True
    try:
        yield
    finally:
        _memory, _is_memory_only = before


def _resolved(location: Location | None) -> str | None:
    text = None if location is None else os.fspath(location)
    if text == "":
        raise ValueError("`store` is empty: give a path or a redis:// URL, or None for the default")
    if _is_memory_only or text == _MEMORY:
        return _MEMORY
    return text if text is None or "://" in text else os.path.abspath(os.path.expanduser(text))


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
