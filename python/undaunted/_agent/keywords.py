"""The keywords that protect a model, and those that protect tools, where a framework takes the two apart."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from typing import Any

from undaunted import Policy, Prices, Report, Retry
from undaunted._agent.history import OnBrokenHistory
from undaunted._agent.stream import Hold
from undaunted._agent.writes import Labels, PerTool, Scope
from undaunted._options import OnFailure, RetryOn
from undaunted._policy import Duration, Settings
from undaunted._spelling import nearest, suggestion
from undaunted._stores import Location

Compactor = Callable[[list[Any]], list[Any] | None]


class _CallOptions(Settings, total=False):
    policy: Policy | None
    """Settings over the preset, as is any keyword such as `max_retries` or `timeout`."""
    retry_on: RetryOn | None
    """Exception types, or a function, that say what to retry in place of the classifier."""
    on_failure: OnFailure | None
    """`"error"` raises, and `"continue"` gives a message. A function answers `RETRY`, `GIVE_UP` or a value."""
    on_retry: Callable[[Retry], Any] | None
    on_report: Callable[[Report], Any] | None
    store: Location | None
    """Where writes are recorded: a file or a Redis URL. Redis also shares the gates among processes."""


class ModelOptions(_CallOptions, total=False):
    compact: bool | Compactor
    """Shorten a history that is too long for the model: `True`, or a function of the history."""
    on_broken_history: OnBrokenHistory
    """`"repair"` mends a history that the model refuses, as for a tool call with no result."""
    hold: Hold
    """How much of a stream to hold back, so that it can be retried unseen."""
    require_finish_reason: bool
    """Whether a provider's stream that closes with no finish reason was cut short. By default it was."""
    prices: Mapping[str, Prices] | None
    """For a model's name, the prices from which reports work out a cost."""


class ToolOptions(_CallOptions, total=False):
    safe: Iterable[object]
    """Tools that are harmless to repeat, as tools, names or globs. Any other is a write."""
    single_request: Iterable[object]
    """Writes that make one request, so that a refusal shows that nothing happened."""
    deduplicated: Iterable[object]
    """Writes whose receiver drops repeats of their key."""
    key: PerTool | None
    """For a write's name, a function from its arguments to its key."""
    verify: PerTool | None
    """For a write's name, a function of its arguments that says whether it happened."""
    scope: Scope | None
    """The calls among which a key names one write: a name, or a function that gives one."""
    labels: Labels | None
    """Names and values, or a function that gives them, by which a person can find a write."""
    keep_for: Duration | None
    """How long a write's result is kept, and its key names it. By default, 24 hours."""
    unknown_hold: Duration | None
    """How long an unknown outcome holds back the model's repeats."""


def settings_among(owner: str, given: Mapping[str, Any], options: type) -> dict[str, Any]:
    """The keywords that are for the policy, which checks them. Any other that is misspelt is refused here."""
    known = options.__annotations__.keys()
    own = known - Settings.__annotations__.keys()
    for name in given.keys() - known:
        meant = nearest(name, [*known, "fallbacks"])
        if meant not in Settings.__annotations__:
            raise TypeError(f"{owner} has no option `{name}`{suggestion(meant)}")
    return {name: value for name, value in given.items() if name not in own}
