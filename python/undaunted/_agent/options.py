"""The policies and hooks that an agent's calls start from."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

from undaunted import GIVE_UP, Failure, Policy, Report, Retry, WriteRefused, report_of
from undaunted._agent.hidden import hidden_in, mcp_failure
from undaunted._driver import Hooks, Rejected
from undaunted._options import (
    OnFailure,
    RetryOn,
    check_functions,
    check_policies,
    check_store,
    failure_handler,
    predicate,
    tell_model,
)
from undaunted._policy import warn_if_set
from undaunted._stores import Location

# Somebody else's tool may be a build or a subagent.
_TOOL_TIMEOUT = 600


def model_policy(policy: Policy | None, settings: Mapping[str, Any], own: Policy | None = None) -> Policy:
    """The model preset under each of these in turn."""
    check_policies(policy=policy, model_policy=own)
    return _layered(Policy.model(), policy, settings, own)


def tool_policy(policy: Policy | None, settings: Mapping[str, Any], own: Policy | None = None) -> Policy:
    """The tool preset, with time enough for an agent's tool, under each of these in turn."""
    check_policies(policy=policy, tool_policy=own)
    return _layered(Policy.tool(timeout=_TOOL_TIMEOUT), policy, settings, own)


def check_model_store(owner: str, store: Location | None) -> None:
    """A model's store is only for sharing gates."""
    check_store(store)
    if "://" not in str(store):
        warn_if_set(owner, {"store": store}, ["store"], "only a Redis store shares gates")


def _layered(policy: Policy, *layers: Policy | Mapping[str, Any] | None) -> Policy:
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
    check_functions(on_retry=on_retry, on_report=on_report)
    handler = failure_handler(on_failure, _tell_unless_a_bug if for_tools else None)

    def unless_answered(error: Exception) -> Any:
        # Giving up on a response that the model did send hands that response over.
        return GIVE_UP if handler is None or isinstance(error, Rejected) else handler(error)

    rule = None if retry_on is None else predicate(retry_on)
    if rule and for_tools:
        rule = partial(_if_raised, rule)
    adapt = _knowing_mcp if for_tools else None
    return Hooks(adapt=adapt, retry_on=rule, on_retry=on_retry, on_report=on_report, on_failure=unless_answered)


def _knowing_mcp(error: Exception, failure: Failure) -> Failure:
    return (failure.kind == "other" and mcp_failure(error)) or failure


def _if_raised(rule: Callable[[Exception], bool], error: Exception) -> bool:
    """The user's rule is about what a tool raises, and not about arguments that kept it from running."""
    return not isinstance(error, Rejected) and rule(error)


def _tell_unless_a_bug(error: Exception) -> Any:
    report = report_of(error)
    if report and (result := hidden_in(error)) is not None:
        # The framework's own message is the one that the user chose, but it may invite a repeat.
        return tell_model(error) if report.outcome == "unknown" else result
    is_bug = report and report.failures and report.failures[-1].kind == "other"
    # A `@resilient` write inside the tool is refused for a reason that the model needs to hear.
    return GIVE_UP if is_bug and not isinstance(error, WriteRefused) else tell_model(error)
