"""Reads Python's values for the engine, which is the judge of what they may be."""

from __future__ import annotations

import json
import os
from collections.abc import Iterable, Mapping
from dataclasses import asdict
from typing import Any

from undaunted import _native
from undaunted._options import check_policies, listed
from undaunted._policy import Policy
from undaunted._report import Prices
from undaunted._stores import Location, open_store


def make_engine(
    dialect: str,
    policy: Policy | None,
    settings: Mapping[str, Any],
    fallbacks: Iterable[str | Mapping[str, Any]] | None,
    route: str | None,
    config: str | os.PathLike[str] | None,
    safe: Iterable[str] | None,
    store: Location | None,
    choices: Mapping[str, str | None],
) -> _native.Engine:
    check_policies(policy=policy)
    if store is not None and not (isinstance(store, str) and "://" in store):
        raise ValueError("`store` must be a redis:// URL, since a model's client shares gates and records no write")
    # Only what was chosen, so that it lies over the route's own policy.
    chosen = Policy.model(**(policy.settings if policy else {})).replace(**settings)._engine.chosen()
    options = {
        "dialect": dialect,
        "policy": json.loads(chosen),
        "fallbacks": listed("fallbacks", fallbacks, "models or targets"),
        "route": route,
        "config": None if config is None else os.path.expanduser(config),
        "safe": None if safe is None else listed("safe", safe, "path patterns"),
        **choices,
    }
    return _native.Engine(json.dumps(options, default=_as_json), None if store is None else open_store(store))


def _as_json(value: object) -> object:
    if isinstance(value, Prices):
        return {name: price for name, price in asdict(value).items() if price is not None}
    if isinstance(value, Mapping):
        return dict(value)
    # It is not shown, since it may hold a key.
    raise TypeError(
        f"an option of `wrap` cannot be a {type(value).__name__}; "
        "a fallback is text such as 'anthropic/claude-sonnet-4-5', or a dict with a `url` and a `model`"
    )
