"""What a model request asks of its provider, which decides whether it may be sent twice, or elsewhere."""

from __future__ import annotations

import json
from collections.abc import Mapping, Sequence
from typing import Any, Literal, NamedTuple, TypeAlias

from undaunted import _native
from undaunted._driver import Plan, Target
from undaunted._policy import Policy
from undaunted._stores import Location

Dialect: TypeAlias = Literal["openai", "anthropic", "gemini"]


class RequestFacts(NamedTuple):
    is_write: bool
    """The provider does something that must not be done twice, as a hosted tool may."""

    is_bound: bool
    """It names something that only its own provider holds."""

    tokens: int


def read_request(dialect: Dialect | None, fields: Mapping[str, Any]) -> RequestFacts:
    """`fields` are in that provider's format, and need not be all of the request."""
    text = json.dumps(fields, default=lambda _: None, skipkeys=True, ensure_ascii=False)
    return RequestFacts(*_native.read_request(dialect, text.encode(errors="replace")))


def model_plan(
    policy: Policy,
    targets: Sequence[Target],
    facts: RequestFacts,
    *,
    streaming: bool,
    stateful: bool,
    store: Location | None,
) -> Plan:
    return Plan(
        "model",
        policy,
        targets[:1] if facts.is_bound else targets,
        effect="single_request" if facts.is_write else "safe",
        streaming=streaming,
        stateful=stateful or facts.is_bound,
        tokens=facts.tokens,
        store=store,
    )
