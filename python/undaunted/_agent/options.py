"""Options that read the same in every framework."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

from undaunted import GIVE_UP, ErrorMessage, Policy, Report, Retry, WriteRefused, report_of
from undaunted._driver import Hooks, Rejected, for_model, predicate
from undaunted._resilient import OnFailure, RetryOn

__all__ = ["OnFailure", "RetryOn", "hooks", "model_policy", "tool_policy"]

# Somebody else's tool may be a build or a subagent.
_TOOL_TIMEOUT = 600


def model_policy(*layers: Policy | Mapping[str, Any] | None) -> Policy:
    """The model preset under each layer in turn."""
    return _layered(Policy.model(), layers)


def tool_policy(*layers: Policy | Mapping[str, Any] | None) -> Policy:
    """The tool preset, with time enough for an agent's tool, under each layer in turn."""
    return _layered(Policy.tool(timeout=_TOOL_TIMEOUT), layers)


def _layered(policy: Policy, layers: tuple[Policy | Mapping[str, Any] | None, ...]) -> Policy:
    for layer in filter(None, layers):
        policy = policy.replace(**(layer.settings if isinstance(layer, Policy) else layer))
    return policy


def hooks(
    retry_on: RetryOn | None,
    on_retry: Callable[[Retry], Any] | None,
    on_report: Callable[[Report], Any] | None,
    on_failure: OnFailure | None,
    *,
    for_tools: bool,
) -> Hooks:
    """Unless `on_failure` says otherwise, a tool's failure is told to the model, and anything else is raised."""
    handler: Callable[[Exception], Any] | None
    if on_failure is None:
        handler = _tell_unless_a_bug if for_tools else None
    elif callable(on_failure):
        handler = on_failure
    elif on_failure in _NAMED:
        handler = _NAMED[on_failure]
    else:
        raise ValueError(f"`on_failure` must be 'error', 'continue' or a function, not {on_failure!r}")

    def unless_answered(error: Exception) -> Any:
        # Giving up on a response that the model did send hands that response over.
        return GIVE_UP if handler is None or isinstance(error, Rejected) else handler(error)

    rule = None if retry_on is None else predicate(retry_on)
    if rule and for_tools:
        rule = partial(_if_raised, rule)
    return Hooks(retry_on=rule, on_retry=on_retry, on_report=on_report, on_failure=unless_answered)


def _if_raised(rule: Callable[[Exception], bool], error: Exception) -> bool:
    """The user's rule is about what a tool raises, and not about arguments that kept it from running."""
    return not isinstance(error, Rejected) and rule(error)


def _tell(error: Exception) -> Any:
    return ErrorMessage(for_model(error))


def _tell_unless_a_bug(error: Exception) -> Any:
    report = report_of(error)
    is_bug = report and report.failures and report.failures[-1].kind == "other"
    # A `@resilient` write inside the tool is refused for a reason that the model needs to hear.
    return GIVE_UP if is_bug and not isinstance(error, WriteRefused) else _tell(error)


_NAMED = {"error": None, "raise": None, "continue": _tell, "message": _tell}
