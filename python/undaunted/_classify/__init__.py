"""Reads a failure out of an exception. Libraries are known by the names of their classes, so none is imported."""

from __future__ import annotations

from dataclasses import replace

from undaunted._classify import connection, flattened, response, unreadable
from undaunted._classify.lineage import causes, look_up
from undaunted._errors import NotApplied, ToolCallError, Unavailable, WriteRefused
from undaunted._failure import Failure, mark_on

_INTERRUPTS = {"langgraph.GraphBubbleUp": True, "undaunted.Paused": True}

# Errors that say what they are by their class alone.
_BY_CLASS = {
    "anthropic.CredentialsError": Failure("auth", delivery="not_sent", reason="no credentials"),
    "anthropic.RetryableError": Failure("server_error", reason="it asks for a retry"),
    "botocore.NoCredentialsError": Failure("auth", delivery="not_sent", reason="no credentials"),
    "botocore.PartialCredentialsError": Failure("auth", delivery="not_sent", reason="incomplete credentials"),
    "langchain_core.ContextOverflowError": Failure("context_too_long"),
    "langchain_core.IncompleteStreamError": Failure("network", reason="the stream was cut short"),
    "langchain_core.ModelAPIError": Failure("server_error"),
    "langchain_core.ModelAuthenticationError": Failure("auth"),
    "langchain_core.ModelConnectionError": Failure("network"),
    "langchain_core.ModelInvalidRequestError": Failure("invalid_request"),
    "langchain_core.ModelNotFoundError": Failure("not_found", action="switch"),
    "langchain_core.ModelPermissionDeniedError": Failure("permission"),
    "langchain_core.ModelRateLimitError": Failure("rate_limited"),
    "langchain_core.ModelRefusalError": Failure("content_blocked"),
    "langchain_core.ModelTimeoutError": Failure("timeout"),
    "openai.ContentFilterFinishReasonError": Failure("content_blocked"),
    "openai.LengthFinishReasonError": Failure("output_truncated"),
    "pydantic_ai.ContentFilterError": Failure("content_blocked"),
    "pydantic_ai.ModelAuthenticationError": Failure("auth"),
    "pydantic_ai.ModelConnectionError": Failure("network"),
    "pydantic_ai.ModelContextWindowExceededError": Failure("context_too_long"),
    "pydantic_ai.ModelNotFoundError": Failure("not_found", action="switch"),
    "pydantic_ai.ModelQuotaExceededError": Failure("quota_exhausted"),
    "pydantic_ai.ModelRateLimitError": Failure("rate_limited"),
    "pydantic_ai.ModelRequestTimeout": Failure("timeout"),
    "pydantic_ai.ModelServerError": Failure("server_error"),
    "pydantic_ai.ModelTimeoutError": Failure("timeout"),
    "pydantic_ai.ModelUnavailableError": Failure("overloaded"),
}


def passes_through(error: BaseException) -> bool:
    """Whether it is a cancellation or a framework's interrupt, which is no failure whatever a rule says."""
    return not isinstance(error, Exception) or bool(look_up(error, _INTERRUPTS))


def classify(error: BaseException) -> Failure:
    """Classifies an exception by itself and its causes. One that nothing recognises is `other`, and not retried."""
    return classify_for(error, model=False)


def classify_for(error: BaseException, *, model: bool) -> Failure:
    """As `classify`. A `model` is known to have been sent valid JSON, whatever it says."""
    for cause in causes(error):
        if failure := _stated(cause) or _met(cause, model) or _by_class(cause, model):
            return failure
    return Failure("other", reason=type(error).__name__)


def _met(error: BaseException, model: bool) -> Failure | None:
    return (
        connection.read(error) or response.read(error, model=model) or flattened.read(error) or unreadable.read(error)
    )


def _stated(error: BaseException) -> Failure | None:
    if failure := mark_on(error):
        return failure
    if isinstance(error, NotApplied):
        cause = error.__cause__
        failure = classify(cause) if cause else Failure("server_error", reason="the write was not applied")
        return replace(failure, delivery="not_sent", circumstance="not_applied")
    if isinstance(error, WriteRefused):
        # Its cause may be transient, but an outer call must not take that as a reason to try again.
        return Failure("other", reason="the ledger refused a write")
    if isinstance(error, Unavailable):
        return Failure("overloaded", delivery="not_sent", reason="a gate held the call back")
    if isinstance(error, ToolCallError):
        if not error.retryable:
            return Failure("invalid_request", reason="the tool says that a retry would not help")
        cause_failure = error.__cause__ and classify(error.__cause__)
        if cause_failure and cause_failure.action == "retry":
            return cause_failure
        return Failure("server_error", reason="the tool asks for a retry")
    return _group(error)


def _group(error: BaseException) -> Failure | None:
    """A task group's errors are worth retrying only if each of them is."""
    if not any(kind.__name__ == "BaseExceptionGroup" for kind in type(error).__mro__):
        return None
    failures = [classify(member) for member in getattr(error, "exceptions", ())]
    worst = max(failures, key=lambda failure: (failure.kind == "other", failure.action != "retry"), default=None)
    # The other tasks may have got anywhere.
    return worst and replace(worst, delivery="unknown", circumstance=None)


def _by_class(error: BaseException, model: bool) -> Failure | None:
    failure = look_up(error, _BY_CLASS)
    if failure is None or error.__cause__ is None:
        return failure
    # A framework's wrapper knows less than the SDK's error inside it.
    inner = next(filter(None, (_met(cause, model) for cause in causes(error))), None)
    return inner or failure
