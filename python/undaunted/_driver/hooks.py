"""The user's functions that a call consults."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from enum import Enum
from typing import Any, Final

from undaunted._classify import classify
from undaunted._driver.failing import in_doubt
from undaunted._failure import Failure
from undaunted._report import Report, Retry, Usage


class Decision(Enum):
    """What `on_failure` may answer, other than a value to use."""

    RETRY = "retry"
    GIVE_UP = "give_up"


RETRY: Final = Decision.RETRY
"""Start again, with every limit renewed. For a write in doubt, this is your word that it did not happen."""

GIVE_UP: Final = Decision.GIVE_UP
"""Raise the error."""


class Rejected(Exception):
    """Stands for a value in which `inspect` found a failure."""

    def __init__(self, value: Any, failure: Failure) -> None:
        super().__init__(value, failure)
        self.value = value
        self.failure = failure

    def __str__(self) -> str:
        return str(self.failure)


@dataclass(frozen=True)
class Hooks:
    """Under an async driver, `repair`, `on_retry`, `on_report` and `on_failure` may be async."""

    classify: Callable[[Exception], Failure | None] | None = None
    retry_on: Callable[[Exception], bool] | None = None
    inspect: Callable[[Any], Failure | None] | None = None
    usage: Callable[[Any], Usage | None] | None = None
    commits: Callable[[Any], bool] | None = None
    repair: Callable[[Exception], Any] | None = None
    on_retry: Callable[[Retry], Any] | None = None
    on_report: Callable[[Report], Any] | None = None
    on_failure: Callable[[Exception], Any] | None = None

    def judge(self, error: Exception) -> Failure:
        """Classifies an attempt's error, by the user's rules first."""
        failure = self.classify(error) if self.classify else None
        if failure is None:
            failure = error.failure if isinstance(error, Rejected) else classify(error)
        elif not isinstance(failure, Failure):
            raise TypeError(f"`classify` must return a Failure or None, not {failure!r}")
        if failure.circumstance == "answered":
            # There is no answer to hand over, whatever the error says.
            failure = replace(failure, circumstance=None)
        if in_doubt(error):
            return replace(failure, action="stop", circumstance="in_doubt")
        if self.retry_on is None:
            return failure
        if self.retry_on(error):
            return replace(failure, action="retry")
        return replace(failure, action="stop") if failure.action == "retry" else failure
