"""Which name was probably meant."""

from __future__ import annotations

import re
from collections.abc import Iterable
from difflib import SequenceMatcher

# Two swapped letters in a name of three score 0.67.
_ALIKE = 0.65


def nearest(name: str, known: Iterable[str]) -> str | None:
    """The known name that is most like `name`, whole or in one of its words, if any is much like it."""

    def likeness(other: str) -> tuple[float, float]:
        whole, *words = (
            SequenceMatcher(None, name.lower(), part.lower()).ratio() for part in (other, *re.split(r"[\W_]+", other))
        )
        return max(whole, *words), whole

    best = max(sorted(known), key=likeness, default=None)
    return best if best is not None and likeness(best)[0] >= _ALIKE else None


def suggestion(meant: str | None) -> str:
    """The end of a message about an unknown name."""
    return f"; did you mean `{meant}`?" if meant else ""


def quoted(names: Iterable[str]) -> str:
    return ", ".join(f"`{name}`" for name in names) or "none"
