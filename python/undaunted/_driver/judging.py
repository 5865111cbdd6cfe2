"""All that is known of an attempt's error, as the machine takes it. How the user's rules count is its decision."""

from __future__ import annotations

import json
from dataclasses import replace

from undaunted._classify import classify_for
from undaunted._classify.lineage import causes
from undaunted._classify.response import Response, response_in
from undaunted._driver.failing import in_doubt, report_of
from undaunted._driver.hooks import Hooks, Rejected
from undaunted._driver.plan import Plan
from undaunted._errors import describe
from undaunted._failure import Failure, mark_on, to_fields


def account_of(error: Exception, plan: Plan, hooks: Hooks, stored_text: str) -> str:
    ruling = hooks.classify(error) if hooks.classify else None
    if not isinstance(ruling, Failure | None):
        raise TypeError(f"`classify` must return a Failure or None, not {ruling!r}")
    failure = _checked(classify_for(error, model=plan.is_for_model), error, plan)
    response = next(filter(None, map(response_in, causes(error))), None) or Response(None, [], b"")
    needs_rules = plan.policy.rules and not mark_on(error)
    account = {
        "failure": to_fields(hooks.adapt(error, failure) if hooks.adapt and not in_doubt(error) else failure),
        "headers": response.headers,
        "body": (response.body.decode(errors="replace") or describe(error)) if needs_rules else None,
        "ruling": ruling and to_fields(_checked(ruling, error, plan)),
        "retry": bool(hooks.retry_on(error)) if hooks.retry_on and not in_doubt(error) else None,
        "stored_text": stored_text,
    }
    return json.dumps(account)


def remark_account(remark: Failure) -> str:
    return json.dumps({"failure": to_fields(remark)})


def _checked(failure: Failure, error: Exception, plan: Plan) -> Failure:
    """Corrects what only the shape of the exception can show to be wrong."""
    if in_doubt(error):
        return replace(failure, action="stop", circumstance="in_doubt")
    if failure.circumstance in ("answered", "suspect") and not isinstance(error, Rejected):
        # There is no answer to hand over, whatever the error says.
        return replace(failure, circumstance="bad_sample" if failure.circumstance == "suspect" else None)
    inner = report_of(error)
    if failure.circumstance == "not_applied" and inner and inner.operation != plan.name:
        # That a write inside this one was not applied says nothing of the rest of this one.
        return replace(failure, delivery="unknown", circumstance=None)
    return failure
