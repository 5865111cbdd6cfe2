"""Gates, at which the callers of a target share what they learn."""

from __future__ import annotations

import os

from undaunted import _native
from undaunted._native import Gate

__all__ = ["Gate", "gate"]


def gate(name: str | None = None) -> Gate:
    """The gate of this name, which the whole process shares. With no name, a new one."""
    return Gate(name)


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_native.after_fork)
