"""What the caller sees of an attempt that timed out."""

from __future__ import annotations

import asyncio
import sys

from undaunted._native import printable

if sys.version_info >= (3, 11):
    _TimeoutError = TimeoutError
else:

    class _TimeoutError(TimeoutError, asyncio.TimeoutError):
        """Before Python 3.11 these are two classes, and callers catch either."""


def timeout_error(target: str, seconds: float | None) -> Exception:
    return _TimeoutError(f"{printable(target)} timed out" + ("" if seconds is None else f" after {seconds:.3g} s"))
