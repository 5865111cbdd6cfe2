"""What all the requests of one wrapped client have in common."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

from undaunted import _native
from undaunted._report import Report


@dataclass(frozen=True)
class Route:
    engine: _native.Engine
    on_report: Callable[[Report], object] | None
    base_url: str | None = None
    retries: int = 0
    """How often the SDK would have retried. The engine does so where it would have left a request to the SDK."""
