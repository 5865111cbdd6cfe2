"""Asking a person what to do about a failed call, by LangGraph interrupt.

On resuming, LangGraph runs the node again from its start and hands back every earlier answer in turn.
So the answer is read before anything is sent, and only the newest counts. It also hands back the newest
as if it were fresh when a run resumes with none, so each permission to repeat a write has a word of its own.
"""

from __future__ import annotations

import re
from dataclasses import dataclass
from typing import Any, NoReturn

from langgraph.types import interrupt

from undaunted import ErrorMessage, Policy, report_of
from undaunted._driver import Call, Hooks, Plan, Target, Write
from undaunted._driver.failing import resolve_command
from undaunted._options import names_in, tell_model
from undaunted.langchain import _private

# As long as the ledger remembers the call, since its checkpoint hands the answer back for that long.
_KEEP_PERMISSION = 90 * 86400


@dataclass(frozen=True)
class GiveUp:
    """The person wants no more attempts."""

    message: str = ErrorMessage(
        "Error: this call gave no result, and a person has decided that it must not be repeated."
    )


@dataclass(frozen=True)
class Use:
    """The person has supplied the result."""

    value: Any


@dataclass(frozen=True)
class TryAgain:
    """The person wants another try. For a write in doubt, that is their word that it did not happen."""

    word: str

    def claim(self, write: Write) -> bool:
        """Whether this answer is being acted on for the first time, in any process."""
        first: list[bool] = []
        self._record(write).run(lambda _: first.append(True))
        return bool(first)

    async def aclaim(self, write: Write) -> bool:
        first: list[bool] = []

        async def note(_: object) -> None:
            first.append(True)

        await self._record(write).arun(note)
        return bool(first)

    def _record(self, write: Write) -> Call:
        name = f"permission to repeat {write.operation}"
        key = f"{write.call_id} {self.word}"
        record = Write(
            name, {}, key=key, scope=write.scope, store=write.store, keep_for=_KEEP_PERMISSION, labels=write.labels
        )
        return Call(Plan(name, Policy.tool(timeout=None), [Target(name)], effect="write"), Hooks(), record)


def ask(error: Exception, question: dict[str, Any]) -> NoReturn:
    """Suspends the run with a question."""
    report = report_of(error)
    answered = len(_private.answers())
    answers = [f"retry {answered + 1}" if answered else "retry", "give_up", {"use": "<the result>"}]
    message = tell_model(error)
    value = {
        **question,
        **names_in(message),
        "error": str(message),
        "report": report and report.to_dict(),
        "answers": answers,
    }
    if command := resolve_command(error):
        value["command"] = command
    while True:
        # This returns while answers remain that were stale or not understood.
        interrupt(value)


def decision() -> GiveUp | Use | TryAgain | None:
    """What the person has just answered, if the run is resuming from `ask`."""
    decisions = [_understand(answer) for answer in _private.answers()]
    ours = max((number for number, understood in enumerate(decisions, 1) if understood), default=0)
    # Taking them leaves the tool's own interrupts with the answers that came after.
    for _ in range(ours):
        interrupt(None)
    return decisions[-1] if decisions else None


def _understand(answer: Any) -> GiveUp | Use | TryAgain | None:
    if isinstance(answer, dict) and answer.keys() == {"use"}:
        return Use(answer["use"])
    word = answer.strip().lower() if isinstance(answer, str) else ""
    if re.fullmatch(r"retry( \d+)?", word):
        return TryAgain(word)
    return GiveUp() if word in ("give_up", "give up") else None
