"""The user's functions that a call consults."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from enum import Enum
from typing import Any, Final

from undaunted._failure import Failure, classified
from undaunted._report import Report, Retry, Usage


class Decision(Enum):
    """What `on_failure` may answer, other than a value to use."""

    RETRY = "retry"
    GIVE_UP = "give_up"


RETRY: Final = Decision.RETRY
"""Start again, with every limit renewed. For a write in doubt, you thereby state that it did not happen."""

GIVE_UP: Final = Decision.GIVE_UP
"""Raise the error."""


class Rejected(Exception):
    """Stands for a value in which a failure was found. If nothing better comes, the caller gets that value."""

    def __init__(self, value: Any, failure: Failure) -> None:
        super().__init__(value, failure)
        self.value = value
        self.failure = failure
        classified(self, failure)

    def __str__(self) -> str:
        return str(self.failure)


@dataclass(frozen=True)
class Hooks:
    """Under an async driver, `repair`, `on_retry`, `on_report` and `on_failure` may be async."""

    adapt: Callable[[Exception, Failure], Failure] | None = None
    """A front's own correction of how an error is classified, before any rule of the user's."""

    classify: Callable[[Exception], Failure | None] | None = None
    retry_on: Callable[[Exception], bool] | None = None
    inspect: Callable[[Any], Failure | None] | None = None
    usage: Callable[[Any], Usage | None] | None = None
    commits: Callable[[Any], bool] | None = None
    repair: Callable[[Exception], Any] | None = None
    revise: Callable[[int, Exception, bool], bool] | None = None
    """Changes the request for the target of this index, given its error and whether that says it is too long.

    It says whether it could. It is `repair`'s alternative.
    """

    on_retry: Callable[[Retry], Any] | None = None
    on_report: Callable[[Report], Any] | None = None
    on_failure: Callable[[Exception], Any] | None = None
