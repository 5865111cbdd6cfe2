"""What stays the same from one call of an operation to the next."""

from __future__ import annotations

import os
from collections.abc import Callable, Sequence
from dataclasses import astuple, dataclass
from typing import Literal

from undaunted import _native
from undaunted._native import Gate
from undaunted._policy import Policy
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


class Plan:
    """An operation: its name, its policy, and its targets in order of preference.

    `delay` replaces the policy's backoff with a function of the retry's number, from 0. With a Redis `store`, the
    gates are those of the whole fleet.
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
        delay: Callable[[int], float] | None = None,
        store: Location | None = None,
    ) -> None:
        self.name = name
        self.policy = policy
        self.targets = targets
        self.is_gated = any(target.gate is not None for target in targets)
        self.first_token_timeout = policy.first_token_timeout if streaming else None
        self.idle_timeout = policy.idle_timeout if streaming else None
        recipes = [(target.name, target.gate, astuple(target.prices) if target.prices else None) for target in targets]
        fleet = open_store(store) if isinstance(store, str) and "://" in store else None
        self.native = _native.Plan(name, policy._engine, recipes, effect, deduplicated, streaming, delay, fleet)
