"""What stays the same from one call of an operation to the next."""

from __future__ import annotations

import json
import os
from collections.abc import Callable, Sequence
from dataclasses import astuple, dataclass
from typing import Any, Literal

from undaunted import _native
from undaunted._native import Gate
from undaunted._policy import STREAM_LIMITS, Policy, warn_if_set, warn_if_ungated
from undaunted._report import Prices
from undaunted._stores import Location, open_store

if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_native.after_fork)


@dataclass(frozen=True)
class Target:
    """Somewhere to send a call. With no gate, its callers share nothing."""

    name: str
    gate: Gate | None = None
    prices: Prices | None = None
    model: str | None = None
    origin: str | None = None
    """With `model`, what a trace says of a hosted model."""


class Plan:
    """An operation: its name, its policy, and its targets in order of preference.

    `blocking` says that it is sync code, which leaves its caller's thread only for a timer that the user has set.
    `stateful` rules out two attempts at once. `tokens` is what a call is expected to use. `delay` replaces the policy's
    backoff with a function of the retry's number, from 0. With a Redis `store`, the gates are those of the whole fleet.
    """

    def __init__(
        self,
        name: str,
        policy: Policy,
        targets: Sequence[Target],
        *,
        effect: Literal["safe", "write", "single_request"] = "safe",
        deduplicated: bool = False,
        streaming: bool = False,
        blocking: bool = False,
        stateful: bool = False,
        tokens: int = 0,
        delay: Callable[[int], float] | None = None,
        store: Location | None = None,
    ) -> None:
        self.name = name
        self.policy = policy = _without_preset_timers(policy) if blocking else policy
        self.targets = targets
        self.tokens = tokens
        self.is_streaming = streaming
        self.is_for_model = policy._for_models
        self.is_gated = any(target.gate is not None for target in targets)
        self._is_write = effect != "safe"
        flags = {"deduplicated": deduplicated, "streaming": streaming, "stateful": stateful}
        options = json.dumps({"name": name, "effect": effect, **flags})
        recipes = [(target.name, target.gate, astuple(target.prices) if target.prices else None) for target in targets]
        fleet = open_store(store) if isinstance(store, str) and "://" in store else None
        self.native = _native.Plan(options, policy._engine, recipes, delay, fleet)
        self.has_timers = self.native.has_timers()

    @property
    def has_chosen_time_limit(self) -> bool:
        """Whether the user has set one, and so accepts that sync code runs on another thread."""
        return _has_chosen_time_limit(self.policy)

    def warn_of_ignored_settings(self) -> None:
        chosen = self.policy.settings
        if not self.is_streaming:
            warn_if_set(self.name, chosen, STREAM_LIMITS, "it gives its answer whole, not as a stream")
        if self._is_write:
            warn_if_set(self.name, chosen, ["hedge_after"], "a write is never sent twice at once")
        if not self.is_gated:
            warn_if_ungated(self.name, chosen)


def _has_chosen_time_limit(policy: Policy) -> bool:
    return any(map(policy.settings.get, ("timeout", "deadline")))


def _without_preset_timers(policy: Policy) -> Policy:
    timers = {"timeout", *STREAM_LIMITS} | (set() if _has_chosen_time_limit(policy) else {"hedge_after"})
    unasked: Any = dict.fromkeys(timers - policy.settings.keys())
    return policy.replace(**unasked)
