"""How hard to try. The engine holds the presets and the rules; this reads Python's values for it."""

from __future__ import annotations

import json
import warnings
from collections.abc import Collection, Mapping, Sequence
from datetime import timedelta
from typing import TYPE_CHECKING, Any, Literal, TypeAlias, TypedDict

from undaunted import _native
from undaunted._failure import Action, Kind
from undaunted._spelling import nearest, quoted, suggestion

if TYPE_CHECKING:
    from typing_extensions import Unpack

Duration: TypeAlias = float | timedelta | str
"""Seconds, a `timedelta`, or text with a unit such as "200ms"."""

Backoff: TypeAlias = Literal["fixed", "linear", "exponential"]
Jitter: TypeAlias = Literal["none", "full", "equal", "decorrelated", "proportional"]


class _BackoffSettings(TypedDict, total=False):
    backoff: Backoff
    initial_delay: Duration
    backoff_factor: float
    max_delay: Duration
    jitter: Jitter | bool | None


class KindSettings(_BackoffSettings, total=False):
    """Changes to a policy for one kind of failure."""

    action: Action


class Rule(TypedDict, total=False):
    """Says which `kind` of failure a status, a code or a phrase is. A rule with several needs all to match."""

    status: int
    code: str | int
    phrase: str
    kind: Kind
    action: Action


class Settings(_BackoffSettings, total=False):
    """Everything that a policy can set. `None` lifts a time limit, and is refused for a count or a rate."""

    max_retries: int
    max_attempts: int
    timeout: Duration | None
    first_token_timeout: Duration | None
    idle_timeout: Duration | None
    hedge_after: Duration | None
    max_slow_retries: int
    max_unreachable_retries: int
    max_wait: Duration | None
    deadline: Duration | None
    switch_after: Duration | None
    fall_back_on: Collection[Kind]
    failure_threshold: int
    cooldown: Duration
    when_open: Literal["wait", "fail"]
    max_in_flight: int
    max_rate: float
    max_queue: int
    on: Mapping[Kind, KindSettings]
    rules: Sequence[Rule]


STREAM_LIMITS = ("first_token_timeout", "idle_timeout")
_GATE_SETTINGS = ("failure_threshold", "cooldown", "when_open", "max_in_flight", "max_rate", "max_queue")
_LIMITS = {"timeout", *STREAM_LIMITS, "hedge_after", "max_wait", "deadline", "switch_after"}
_DURATIONS = {"initial_delay", "max_delay", "cooldown", *_LIMITS}
# A century: as good as for ever, and within what every clock and timer accepts.
_LONGEST = 100 * 365 * 86400
# What other retry libraries call our settings. By spelling alone, most are nearest to the wrong one.
_ELSEWHERE = {
    "initial_delay": ("base_delay", "delay", "min_delay", "retry_delay", "min_wait", "wait", "wait_initial"),
    "max_delay": ("max_backoff", "backoff_max", "max_interval", "wait_max"),
    "backoff_factor": ("multiplier", "factor", "exp_base"),
    "max_retries": ("retries", "num_retries"),
    "max_attempts": ("attempts", "tries", "max_tries", "stop_after_attempt"),
    "deadline": ("max_time", "total_timeout", "stop_after_delay"),
}


class Policy:
    """A preset with settings laid over it. `Policy(...)` starts from the preset for tools.

    A policy never changes. Its attributes are the settings in force, with durations in seconds.
    """

    max_retries: int
    max_attempts: int
    backoff: Backoff
    initial_delay: float
    backoff_factor: float
    max_delay: float
    jitter: Jitter
    timeout: float | None
    first_token_timeout: float | None
    idle_timeout: float | None
    hedge_after: float | Literal["auto"] | None
    max_slow_retries: int
    max_unreachable_retries: int
    max_wait: float | None
    deadline: float | None
    switch_after: float | None
    fall_back_on: Sequence[Kind] | None
    failure_threshold: int
    cooldown: float
    when_open: Literal["wait", "fail"]
    max_in_flight: int | None
    max_rate: float | None
    max_queue: int
    on: Mapping[Kind, KindSettings] | None
    rules: Sequence[Rule] | None

    _for_models: bool
    _engine: _native.Policy

    def __init__(self, **settings: Unpack[Settings]) -> None:
        self._adopt(False, _native.Policy(False), settings)

    @classmethod
    def tool(cls, **settings: Unpack[Settings]) -> Policy:
        """For tool calls: a few quick retries."""
        return cls(**settings)

    @classmethod
    def model(cls, **settings: Unpack[Settings]) -> Policy:
        """For model calls: patient enough for an outage of ten minutes, wary of hangs, and quick to fall back."""
        return cls.__new__(cls)._adopt(True, _native.Policy(True), settings)

    @classmethod
    def from_env(cls, prefix: str = "UNDAUNTED", *, base: Policy | None = None) -> Policy:
        """Lays `<PREFIX>_RETRY_MAX_ATTEMPTS`, `_INITIAL_DELAY`, `_MAX_DELAY` and `_BACKOFF_FACTOR` over `base`.

        A delay with no unit is in milliseconds. `base` is the preset for tools unless given.
        """
        return (base or cls()).replace(**json.loads(_native.settings_from_env(prefix)))

    def replace(self, **settings: Unpack[Settings]) -> Policy:
        """This policy with more settings laid over it."""
        return Policy.__new__(Policy)._adopt(self._for_models, self._engine, settings) if settings else self

    @property
    def settings(self) -> dict[str, Any]:
        """What has been laid over the preset."""
        return _from_engine(json.loads(self._engine.chosen()))

    def delay(self, retry: int) -> float:
        """The wait before retry number `retry`, from 0, before jitter and hints."""
        return self._engine.delay(min(retry, 2**32 - 1))

    def _adopt(self, for_models: bool, base: _native.Policy, settings: Mapping[str, Any]) -> Policy:
        native = base.replace(json.dumps(_for_engine(settings, Settings.__annotations__)))
        values = dict.fromkeys(Settings.__annotations__) | _from_engine(json.loads(native.effective()))
        vars(self).update(values, _for_models=for_models, _engine=native)
        vars(self)["max_attempts"] = self.max_retries + 1
        return self

    def __setattr__(self, name: str, value: object) -> None:
        raise AttributeError(f"a Policy cannot be changed; use replace({name}=...)")

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Policy) and self.__getstate__() == other.__getstate__()

    def __hash__(self) -> int:
        return hash(self.__getstate__())

    def __getstate__(self) -> tuple[bool, str]:
        return self._for_models, self._engine.chosen()

    def __setstate__(self, state: tuple[bool, str]) -> None:
        self._adopt(state[0], _native.Policy(state[0]), json.loads(state[1]))

    def __repr__(self) -> str:
        settings = ", ".join(f"{name}={value!r}" for name, value in self.settings.items())
        return f"Policy.{'model' if self._for_models else 'tool'}({settings})"


def seconds(name: str, duration: Duration) -> float:
    """Reads the duration that was given for `name`."""
    if isinstance(duration, str):
        try:
            read = _native.seconds(duration)
        except ValueError as error:
            raise ValueError(f"`{name}`: {error}") from None
        return _LONGEST if read is None else min(read, _LONGEST)
    if isinstance(duration, timedelta):
        duration = duration.total_seconds()
    if isinstance(duration, bool) or not isinstance(duration, int | float):
        raise TypeError(f"`{name}` must be seconds, a timedelta or text such as '200ms', not {duration!r}")
    if not duration >= 0:
        raise ValueError(f"`{name}` must be 0 or more, not {duration}")
    return min(duration, _LONGEST)


def refuse_unknown(settings: Mapping[str, Any], known: Collection[str]) -> None:
    for name in settings.keys() - known:
        ours = next((ours for ours in known if name in _ELSEWHERE.get(ours, ())), None)
        raise TypeError(f"there is no setting `{name}`{suggestion(ours or nearest(name, known))}")


def warn_if_set(operation: str, settings: Mapping[str, Any], names: Collection[str], reason: str) -> None:
    """Warns of those of these settings that ask for something."""
    if ignored := [name for name in names if settings.get(name) is not None]:
        warnings.warn(f"{_native.printable(operation)} ignores {quoted(ignored)}, because {reason}", stacklevel=1)


def warn_if_ungated(operation: str, settings: Mapping[str, Any]) -> None:
    """Warns of the settings that need a gate."""
    learnt = ["hedge_after"] if settings.get("hedge_after") == "auto" else []
    warn_if_set(operation, settings, [*_GATE_SETTINGS, *learnt], "it has no gate; pass gate=True")


def _is_duration(name: str, value: object) -> bool:
    return name in _DURATIONS and (name, value) != ("hedge_after", "auto")


def _for_engine(settings: Mapping[str, Any], known: Collection[str]) -> dict[str, Any]:
    refuse_unknown(settings, known)
    return {name: _value_for_engine(name, value) for name, value in settings.items()}


def _value_for_engine(name: str, value: Any) -> Any:
    # The engine would read a null as "not set", and keep the value beneath.
    if value is None and name not in (*_LIMITS, "jitter"):
        raise TypeError(
            f"`{name}` cannot be None, which lifts only {quoted(sorted(_LIMITS))}: give it a value or leave it out"
        )
    if name in ("initial_delay", "cooldown") and isinstance(value, str) and seconds(name, value) == _LONGEST:
        raise ValueError(f"`{name}` cannot be {value!r}, which would wait for ever: give it a duration")
    if _is_duration(name, value):
        span = _LONGEST if value is None else seconds(name, value)
        return "none" if span == _LONGEST and name in _LIMITS else f"{round(span * 1e9)}ns"
    if name == "jitter" and (value is None or isinstance(value, bool)):
        return "full" if value else "none"
    if name == "on" and isinstance(value, Mapping):
        if not all(isinstance(own, Mapping) for own in value.values()):
            raise TypeError(f"`on` must map each kind of failure to a dict of settings, not {value!r}")
        return {kind: _for_engine(own, KindSettings.__annotations__) for kind, own in value.items()}
    if name == "fall_back_on" and isinstance(value, Collection):
        return [value] if isinstance(value, str) else list(value)
    try:
        json.dumps(value, allow_nan=False)
    except (TypeError, ValueError):
        raise ValueError(f"`{name}` cannot be {value!r}") from None
    return value


def _from_engine(settings: dict[str, Any]) -> dict[str, Any]:
    read: dict[str, Any] = {
        name: _native.seconds(value) if _is_duration(name, value) else value for name, value in settings.items()
    }
    if "on" in read:
        read["on"] = {kind: _from_engine(own) for kind, own in read["on"].items()}
    return read
