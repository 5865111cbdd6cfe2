"""`run_live`: a live session that backs off, reconnects and knows when to stop."""

from __future__ import annotations

import sys
import time
from collections.abc import AsyncGenerator, Callable
from contextlib import aclosing
from functools import partial
from typing import Any

from google.adk.agents import LiveRequestQueue, RunConfig
from google.adk.events import Event
from google.adk.runners import Runner
from google.genai import errors, types
from typing_extensions import Unpack
from websockets.exceptions import ConnectionClosed

from undaunted import Failure, Policy, Report, Retry
from undaunted._agent import options
from undaunted._driver import Attempt, Call, Hooks, Plan, Target
from undaunted._failure import Kind
from undaunted._log import logger
from undaunted._options import check_functions
from undaunted._policy import STREAM_LIMITS, Settings, warn_if_set
from undaunted.adk._private import is_empty
from undaunted.adk._responses import failure_in

# A session that has worked for this many seconds has recovered, and its next failure starts a new count.
_STABLE = 60.0
# WebSocket close codes: normal, going away, abnormal, server error, restarting, try later, bad gateway.
_DROPS: dict[int, Kind] = {
    1000: "network",
    1001: "network",
    1006: "network",
    1011: "server_error",
    1012: "network",
    1013: "overloaded",
    1014: "server_error",
}


async def run_live(
    runner: Runner,
    *,
    user_id: str,
    session_id: str,
    live_request_queue: LiveRequestQueue,
    run_config: RunConfig | None = None,
    policy: Policy | None = None,
    on_retry: Callable[[Retry], Any] | None = None,
    on_report: Callable[[Report], Any] | None = None,
    **settings: Unpack[Settings],
) -> AsyncGenerator[Event, None]:
    """`runner.run_live(...)`, which goes on through transient errors and dropped connections, within limits.

    An event with a terminal code is the last one yielded. So is one with a transient code once the limits are
    reached; a drop at that point raises its original exception. Any other keyword is a policy setting.
    """
    check_functions(on_retry=on_retry, on_report=on_report)
    chosen = options.model_policy(policy, settings)
    warn_if_set(
        "run_live", settings, ["timeout", *STREAM_LIMITS, "hedge_after"], "a conversation may be long, and silent"
    )
    chosen = chosen.replace(
        timeout=None, first_token_timeout=None, idle_timeout=None, max_slow_retries=chosen.max_retries
    )
    plan = Plan("run_live", chosen, [Target("run_live")], stateful=True)
    hooks = Hooks(adapt=_drop, inspect=_transient, commits=lambda _: False, on_retry=on_retry, on_report=on_report)
    session = _Session(runner, live_request_queue, run_config, user_id=user_id, session_id=session_id)
    try:
        while not session.is_over:
            async with aclosing(Call(plan, hooks).astream(session.read)) as events:
                session.is_over = True
                async for event in events:
                    yield event
    finally:
        await session.disconnect()


def _transient(event: Event) -> Failure | None:
    failure = failure_in(event) if event.error_code else None
    return failure if failure and failure.action == "retry" else None


def _drop(error: Exception, failure: Failure) -> Failure:
    """Close codes are no HTTP statuses, though google-genai reports them as if they were."""
    if isinstance(error, ConnectionClosed):
        code = error.rcvd.code if error.rcvd else 1006
    elif isinstance(error, errors.APIError) and error.code >= 1000:
        code = error.code
    else:
        return failure
    return Failure(_DROPS.get(code, "invalid_request"), reason=f"the connection closed with code {code}")


class _Session:
    """The conversation, across connections."""

    def __init__(self, runner: Runner, queue: LiveRequestQueue, config: RunConfig | None, **ids: Any) -> None:
        self.is_over = False
        self._start = partial(runner.run_live, **ids)
        self._queue = queue
        self._config = config
        self._events: AsyncGenerator[Event, None] | None = None
        self._working_since: float | None = None
        self._has_recovered = False
        self._dropped: BaseException | None = None
        self._carried: Event | Exception | None = None

    async def read(self, attempt: Attempt) -> AsyncGenerator[Event, None]:
        """One attempt: events up to the next failure."""
        trouble, self._carried = self._carried, None
        if trouble is None:
            try:
                while event := await self._next(after_error=attempt.number > 1 and self._working_since is None):
                    if _transient(event):
                        trouble = event
                        break
                    yield event
                    if self._ends_the_session(event):
                        return
            except Exception as error:
                await self.disconnect()
                trouble = error
            if trouble is None:
                return
            recovered = self._has_recovered or self._is_stable()
            self._working_since, self._has_recovered = None, False
            if recovered and attempt.number > 1:
                # This call has recovered. The new failure belongs to the next.
                self._carried, self.is_over = trouble, False
                return
        if self._queue.closed:
            attempt.commit()
        if isinstance(trouble, Exception):
            raise trouble
        yield trouble

    async def disconnect(self) -> None:
        events, self._events = self._events, None
        if events is not None:
            await events.aclose()

    async def _next(self, *, after_error: bool) -> Event | None:
        """After an error event the connection may carry on. If it ends there instead, another is opened."""
        event = await anext(self._events, None) if self._events else None
        if event is None and (self._events is None or after_error) and not self._has_left():
            self._dropped = None
            queue = _Tapped(self._queue, self._must_not_reconnect)
            self._events = self._start(live_request_queue=queue, run_config=self._config)
            event = await anext(self._events, None)
        if event is None and isinstance(self._dropped, Exception) and self._can_resume():
            raise self._dropped
        return event

    def _has_left(self) -> bool:
        """Whether the user has closed the queue, and a connection has already taken all that was in it."""
        return self._queue.closed and is_empty(self._queue)

    def _ends_the_session(self, event: Event) -> bool:
        update = event.live_session_resumption_update
        if update and update.new_handle:
            config = self._config or RunConfig()
            resumption = config.session_resumption or types.SessionResumptionConfig()
            resumption = resumption.model_copy(update={"handle": update.new_handle})
            self._config = config.model_copy(update={"session_resumption": resumption})
        if not event.error_code:
            self._working_since = self._working_since or time.monotonic()
            return False
        if failure_in(event) is None:
            logger.warning("run_live goes on after the unknown error code %r", event.error_code)
            return False
        return True

    def _can_resume(self) -> bool:
        resumption = self._config.session_resumption if self._config else None
        return bool(resumption and resumption.handle) and not self._queue.closed

    def _is_stable(self) -> bool:
        return self._working_since is not None and time.monotonic() - self._working_since >= _STABLE

    def _must_not_reconnect(self) -> bool:
        """Asked as ADK handles a drop. Its own reconnecting keeps running tools alive, but is instant and endless."""
        if self._can_resume() and self._is_stable():
            self._working_since, self._has_recovered = None, True
            return False
        self._dropped = sys.exc_info()[1]
        return True


class _Tapped(LiveRequestQueue):
    """The user's queue. ADK reads `closed` only to decide whether to reconnect, and offers no other say in that."""

    def __init__(self, inner: LiveRequestQueue, must_not_reconnect: Callable[[], bool]) -> None:
        self._inner = inner
        self._must_not_reconnect = must_not_reconnect

    @property
    def closed(self) -> bool:
        return self._must_not_reconnect()

    def close(self) -> None:
        self._inner.close()

    def __getattr__(self, name: str) -> Any:
        return getattr(vars(self).get("_inner"), name)
