"""A model call, for a framework whose models can be wrapped. The framework's side only sends and describes."""

from __future__ import annotations

from collections.abc import AsyncGenerator, Awaitable, Callable, Sequence
from contextlib import aclosing
from dataclasses import dataclass, replace
from typing import Any

from undaunted import Failure, Usage
from undaunted._agent import options
from undaunted._agent.history import REPAIRED, Faults, repairs
from undaunted._agent.keywords import Compactor, ModelOptions, settings_among
from undaunted._agent.request import RequestFacts, model_plan
from undaunted._agent.stream import Chunk, HeldStream, check_hold, judge
from undaunted._driver import Attempt, Call, Rejected, Target
from undaunted._failure import classified
from undaunted._options import price_list

Mender = Callable[[list[Any], Faults], list[Any] | None]

_ADVICE = "If this server never sends a finish reason, pass require_finish_reason=False"


@dataclass(frozen=True)
class Answer:
    """A framework's whole response, with what the engine needs to know of it. It is also a stream's last item."""

    response: Any
    content: Chunk
    usage: Usage | None


class ModelRules:
    """What the user has chosen for a model. `drop_oldest` is the framework's own way to compact."""

    def __init__(self, owner: str, given: ModelOptions, drop_oldest: Compactor) -> None:
        self.policy = options.model_policy(given.get("policy"), settings_among(owner, given, ModelOptions))
        self.hooks = options.hooks(
            given.get("retry_on"),
            given.get("on_retry"),
            given.get("on_report"),
            given.get("on_failure"),
            for_tools=False,
        )
        self.hold = given.get("hold", "tool-calls")
        check_hold(self.hold)
        compact = given.get("compact", False)
        if not (isinstance(compact, bool) or callable(compact)):
            raise TypeError(f"`compact` must be True, False or a function of the history, not {compact!r}")
        self.compactor = drop_oldest if compact is True else compact or None
        self.repairs = repairs(given.get("on_broken_history", "repair"))
        self.requires_finish_reason = given.get("require_finish_reason", True)
        self.prices = price_list(given.get("prices"))
        self.store = given.get("store")
        options.check_model_store(owner, self.store)


class ModelCall:
    """One request. `history_for` gives a target's history, and is asked only once that target is needed.

    If the answer `may_be_empty`, an empty one is not asked for again.
    """

    def __init__(
        self,
        rules: ModelRules,
        targets: Sequence[Target],
        facts: RequestFacts,
        history_for: Callable[[int], list[Any]],
        mended: Mender,
        *,
        streaming: bool,
        stateful: bool = False,
        may_be_empty: bool = False,
    ) -> None:
        self._rules = rules
        self._history_for = history_for
        self._mended = mended
        self._may_be_empty = may_be_empty
        # By target, since a history that one refuses may suit the next.
        self._revised: dict[int, list[Any]] = {}
        self._changes: dict[int, dict[str, None]] = {}
        plan = model_plan(rules.policy, targets, facts, streaming=streaming, stateful=stateful, store=rules.store)
        revise = self._revise if rules.compactor or rules.repairs else None
        self._call = Call(plan, replace(rules.hooks, usage=_usage_in, revise=revise))

    def revised_history(self, attempt: Attempt) -> list[Any] | None:
        """What this attempt is to send in place of the caller's history, if anything."""
        for change in self._changes.get(attempt.target_index, ()):
            attempt.changed(change)
        return self._revised.get(attempt.target_index)

    async def whole(self, send: Callable[[Attempt], Awaitable[Answer]]) -> Any:
        """The framework's response, or what `on_failure` gave in its place."""
        verdicts: dict[int, Failure | None] = {}

        async def judged(attempt: Attempt) -> Answer:
            answer = await send(attempt)
            failure = judge(answer.content, attempt)
            verdicts[id(answer)] = None if self._is_excused(failure, answer) else failure
            if failure is not None and failure.circumstance not in ("answered", "suspect"):
                raise _error_for(failure)
            return answer

        self._call.hooks = replace(self._call.hooks, inspect=lambda answer: verdicts[id(answer)])
        result = await self._call.arun(judged)
        return result.response if isinstance(result, Answer) else result

    async def stream(self, send: Callable[[Attempt], AsyncGenerator[Any, None]]) -> AsyncGenerator[Any, None]:
        """One attempt's events and then its `Answer`, or only what `on_failure` gave. `send` returns `held(…)`."""
        async with aclosing(self._call.astream(send)) as items:
            async for item in items:
                for each in item if isinstance(item, _Doubtful) else [item]:
                    yield each

    async def held(
        self,
        attempt: Attempt,
        events: AsyncGenerator[Any, None],
        describe: Callable[[Any], Chunk],
        *,
        gives_finish_reasons: bool,
    ) -> AsyncGenerator[Any, None]:
        """Passes on each event when the engine allows, and their `Answer` only once it is known to be whole."""
        answers: list[Answer] = []

        def described(event: Any) -> Chunk:
            if not isinstance(event, Answer):
                return describe(event)
            answers.append(event)
            return event.content

        must_finish = gives_finish_reasons and self._rules.requires_finish_reason
        stream = HeldStream(
            [attempt], described, _error_for, hold=self._rules.hold, must_finish=must_finish, is_shown=False
        )
        async with aclosing(stream.aover(events)) as released:
            async for event in released:
                if not isinstance(event, Answer):
                    yield event
        if answers and self._is_excused(stream.doubt, answers[-1]):
            for event in stream.held:
                yield event
            return
        if stream.doubt and stream.doubt.circumstance == "suspect":
            raise Rejected(_Doubtful(stream.held), stream.doubt)
        if stream.doubt:
            raise _error_for(stream.doubt)
        attempt.remark = stream.remark
        for answer in answers:
            yield answer

    def _is_excused(self, failure: Failure | None, answer: Answer) -> bool:
        is_suspect = failure is not None and failure.circumstance == "suspect"
        return is_suspect and self._may_be_empty and not answer.content.get("tool_calls")

    def _revise(self, index: int, error: Exception, is_too_long: bool) -> bool:
        history, rules = self._revised.get(index) or self._history_for(index), self._rules
        if is_too_long:
            revised = rules.compactor(list(history)) if rules.compactor else None
        else:
            faults = Faults.named_in(error) if rules.repairs else None
            revised = self._mended(history, faults) if faults else None
        if not revised or revised == history:
            return False
        self._revised[index] = revised
        self._changes.setdefault(index, {})["shortened the history" if is_too_long else REPAIRED] = None
        return True


class _Doubtful(list[Any]):
    """All of a poor stream, which the caller gets if nothing better comes."""


def _usage_in(item: object) -> Usage | None:
    last = item[-1] if isinstance(item, _Doubtful) and item else item
    return last.usage if isinstance(last, Answer) else None


def _error_for(failure: Failure) -> Exception:
    if failure.kind == "network":
        return classified(ConnectionError(f"the model's stream was cut short: {failure.reason}. {_ADVICE}"), failure)
    return classified(RuntimeError(f"the model gave no usable answer: {failure}"), failure)
