"""A failed attempt, classified: the engine's one input."""

from __future__ import annotations

import json
from dataclasses import KW_ONLY, dataclass
from typing import Any, Literal, TypeAlias, TypeVar, get_args

from undaunted import _native

Kind: TypeAlias = Literal[
    "network",
    "timeout",
    "server_error",
    "overloaded",
    "rate_limited",
    "conflict",
    "quota_exhausted",
    "not_found",
    "context_too_long",
    "invalid_request",
    "auth",
    "permission",
    "content_blocked",
    "output_truncated",
    "other",
]
Action: TypeAlias = Literal["retry", "switch", "compact", "stop"]
Delivery: TypeAlias = Literal["not_sent", "refused", "unknown"]
Circumstance: TypeAlias = Literal[
    "unreachable",
    "bad_sample",
    "answered",
    "suspect",
    "session_expired",
    "deadline",
    "not_applied",
    "in_doubt",
    "local",
    "passed_over",
]

KINDS: tuple[Kind, ...] = get_args(Kind)

E = TypeVar("E", bound=BaseException)

_MARK = "_undaunted_failure"

# Ten years: no policy waits that long, and no clock overflows.
_LONGEST_HINT = 10 * 365 * 86400


@dataclass(frozen=True)
class Failure:
    """What went wrong, what to do about it, and whether the request can have taken effect.

    `action` is the kind's usual one unless given. `wait_hint` is the seconds that the target asked for.
    `reason` is logged, so keep keys and prompts out of it. `guessed` means that no rule recognised the error.
    """

    kind: Kind
    _: KW_ONLY
    action: Action | None = None
    delivery: Delivery = "unknown"
    wait_hint: float | None = None
    status: int | None = None
    circumstance: Circumstance | None = None
    reason: str = ""
    guessed: bool = False

    def __post_init__(self) -> None:
        usual = _native.usual_action(self.kind)
        object.__setattr__(self, "action", self.action or usual)

    def __str__(self) -> str:
        return f"{self.kind} ({self.reason})" if self.reason else self.kind


def classified(error: E, failure: Failure) -> E:
    """Marks an exception whose meaning we know better than its class can say."""
    vars(error)[_MARK] = failure
    return error


def mark_on(error: BaseException) -> Failure | None:
    return vars(error).get(_MARK)


def to_fields(failure: Failure) -> dict[str, Any]:
    fields = {name: value for name, value in vars(failure).items() if value is not None}
    hint = fields.pop("wait_hint", -1)
    if hint >= 0:
        fields["wait_hint_ms"] = round(min(hint, _LONGEST_HINT) * 1000)
    return fields


def from_fields(fields: dict[str, Any]) -> Failure:
    hint = fields.get("wait_hint_ms")
    same = {name: value for name, value in fields.items() if name in Failure.__dataclass_fields__}
    return Failure(**same, wait_hint=None if hint is None else hint / 1000)


def from_json(text: str) -> Failure:
    return from_fields(json.loads(text))


def classify_code(code: str) -> Failure | None:
    """Classifies a bare error code, status name or finish reason. `None` is a normal ending, or unknown."""
    failure = _native.classify_code(code)
    return None if failure is None else from_json(failure)


def classify_error(fields: object) -> Failure:
    """Classifies a provider's `error` object that came with no error status."""
    return from_json(_native.classify_error(json.dumps({"error": fields}, default=str).encode()))


def no_answer() -> Failure:
    """The failure of a 200 that holds no answer in its API's shape."""
    return from_json(_native.no_answer())
