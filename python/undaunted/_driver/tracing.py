"""Spans for each call and its attempts, through the application's own OpenTelemetry tracer if it has one.

OpenTelemetry is never imported here: an application that has set a provider has imported it already. The spans are
opened as the call runs, so that the function's own spans nest under them. Their names and attributes come from the
engine when it ends.
"""

from __future__ import annotations

import json
import os
import sys
import time
from collections.abc import Awaitable, Callable
from functools import cache
from typing import Any

from undaunted._driver.plan import Plan
from undaunted._native import Machine

_API = "opentelemetry.trace"


def is_tracing() -> bool:
    """Whether the application has a tracer. This is on every call's path."""
    api = sys.modules.get(_API)
    # The public way to ask reads the environment each time, for as long as no provider is set.
    return api is not None and getattr(api, "_TRACER_PROVIDER", True) is not None and _tracer(api) is not None


def begin(plan: Plan, machine: Machine) -> CallTrace | None:
    """The trace of a call that is about to start, if there is a tracer."""
    return CallTrace(sys.modules[_API], plan, machine) if is_tracing() else None


def _tracer(api: Any) -> Any:
    # Another thread may be halfway through importing it.
    return _tracer_of(api, api.get_tracer_provider()) if hasattr(api, "get_tracer_provider") else None


@cache
def _tracer_of(api: Any, provider: Any) -> Any:
    disabled = [name.strip() for name in os.environ.get("OTEL_PYTHON_DISABLED_INSTRUMENTATIONS", "").split(",")]
    if "undaunted" in disabled or isinstance(provider, api.ProxyTracerProvider | api.NoOpTracerProvider):
        return None
    return provider.get_tracer("undaunted")


class CallTrace:
    """The span of one call, under whichever span is current when it begins."""

    def __init__(self, api: Any, plan: Plan, machine: Machine) -> None:
        self._api, self._plan, self._machine, self._tracer = api, plan, machine, _tracer(api)
        self._contexts: Any = sys.modules["opentelemetry.context"]
        self._started = time.time_ns()
        kind = api.SpanKind.CLIENT if plan.is_for_model else api.SpanKind.INTERNAL
        self._span = self._tracer.start_span(plan.name, kind=kind, start_time=self._started)
        self._context = api.set_span_in_context(self._span)
        self._attempts: dict[int, tuple[Any, int]] = {}

    def around(self, number: int, work: Callable[[], Any], *, is_async: bool) -> Callable[[], Any]:
        """Opens an attempt's span, and returns `work` with that span current, on whichever thread it runs."""
        contexts, started = self._contexts, time.time_ns()
        span = self._tracer.start_span("attempt", self._context, start_time=started)
        self._attempts[number] = span, started
        # A stream works once for each item, and may leave a span of its own open from one to the next.
        context = self._api.set_span_in_context(span, self._context)

        def traced() -> Any:
            nonlocal context
            token = contexts.attach(context)
            try:
                return work()
            finally:
                context = contexts.get_current()
                contexts.detach(token)

        async def traced_async() -> Any:
            nonlocal context
            token = contexts.attach(context)
            try:
                piece: Awaitable[Any] = work()
                return await piece
            finally:
                context = contexts.get_current()
                contexts.detach(token)

        return traced_async if is_async else traced

    def finish(self) -> None:
        """Ends the spans. It does nothing a second time."""
        if not self._span.is_recording():
            return
        spans = json.loads(self._machine.spans(json.dumps(_describe(self._plan))))
        for number, described in spans["attempts"]:
            if number in self._attempts:
                self._end(*self._attempts.pop(number), described)
        # A report leaves out some of a very long call's attempts.
        for span, _ in self._attempts.values():
            span.end()
        self._end(self._span, self._started, spans["call"], at_least=time.time_ns())

    def _end(self, span: Any, started: int, described: dict[str, Any], at_least: int = 0) -> None:
        span.update_name(described["name"])
        span.set_attributes(dict(described["attributes"]))
        if described["error"] is not None:
            span.set_status(self._api.StatusCode.ERROR, described["error"])
        span.end(max(started + int(described["duration_ms"] * 1e6), at_least))


def _describe(plan: Plan) -> dict[str, Any]:
    model = plan.targets[0].model
    operation = "chat" if model else None if plan.is_for_model else "execute_tool"
    return {
        "subject": {"operation": operation, "model": model, "is_stream": plan.is_streaming},
        "targets": [{"origin": target.origin, "model": target.model} for target in plan.targets],
    }
