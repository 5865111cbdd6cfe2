"""Running the user's `verify` over the writes in doubt, as a nightly job does."""

from __future__ import annotations

import asyncio
import inspect
import time
from collections.abc import Awaitable, Callable, Mapping
from contextlib import closing, suppress
from dataclasses import dataclass, field
from typing import Any

from undaunted._driver.write import Happened, write_key
from undaunted._errors import CannotSettle
from undaunted._log import logger
from undaunted._pending import PendingWrite, pending, resolve
from undaunted._policy import Duration, seconds
from undaunted._signatures import ArgumentFunction
from undaunted._stores import Location

Verify = Callable[..., Any]


@dataclass(frozen=True)
class Reconciliation:
    """The writes that `reconcile` settled each way, and those that are `pending` still, for a person."""

    happened: list[PendingWrite] = field(default_factory=list)
    not_happened: list[PendingWrite] = field(default_factory=list)
    pending: list[PendingWrite] = field(default_factory=list)


def reconcile(
    verify: Mapping[str, Verify] | Callable[[PendingWrite], Any],
    *,
    store: Location | None = None,
    older_than: Duration = 0,
    by: str = "reconcile",
) -> Reconciliation:
    """Asks `verify` about each write in doubt, and records what it finds.

    `verify` maps a write's name to the function that the agent or the decorator would be given for it. It may
    instead be one function of a `PendingWrite`. Each answers `Happened(result)`, `True`, `False`, or `None` if it
    cannot tell, and may be async. One that raises, or needs an argument that the ledger has not kept, cannot tell.
    Writes that began less than `older_than` ago are left alone, since their requests may still be on the way.
    """
    if not (callable(verify) or (isinstance(verify, Mapping) and all(map(callable, verify.values())))):
        raise TypeError(f"`verify` must be a function, or map a write's name to one, not {verify!r}")
    latest = time.time() - seconds("older_than", older_than)
    done, has_verdicts = Reconciliation(), False
    with closing(asyncio.new_event_loop()) as loop:
        for write in pending(store=store):
            for part in (write, *write.includes):
                is_due = not older_than or part.started_at.timestamp() <= latest
                verdict = _ask(verify, part, loop) if is_due else None
                # A write that was still running during the check may have taken effect since.
                if verdict is not None and (verdict or not write.still_running):
                    has_verdicts = True
                    # A person may have got there first, or it may still be running.
                    with suppress(CannotSettle):
                        result = verdict.result if isinstance(verdict, Happened) else None
                        settled = resolve(part.id, happened=bool(verdict), result=result, by=by, store=store)
                        (done.happened if verdict else done.not_happened).append(settled)
                    break
            else:
                done.pending.append(write)
    if has_verdicts:
        done.pending[:] = pending(store=store)
    return done


def _ask(verify: Mapping[str, Verify] | Verify, write: PendingWrite, loop: asyncio.AbstractEventLoop) -> Any:
    token = write_key.set(write.key)
    try:
        if not isinstance(verify, Mapping):
            verdict = verify(write)
        elif write.operation in verify:
            verdict = _with_arguments(verify[write.operation], write)
        else:
            return None
        if inspect.isawaitable(verdict):
            verdict = _awaited(verdict, loop)
        if not isinstance(verdict, Happened | bool | None):
            raise TypeError(f"`verify` must return Happened(result), True, False or None, not {type(verdict).__name__}")
    except _InsideEventLoop:
        raise
    except Exception:
        logger.warning("%s: `verify` raised, so write %s stays in doubt", write.operation, write.id, exc_info=True)
        return None
    finally:
        write_key.reset(token)
    return verdict


class _InsideEventLoop(RuntimeError):
    """Every async check would fail in the same way, so this is raised and not just logged."""


def _awaited(verdict: Awaitable[Any], loop: asyncio.AbstractEventLoop) -> Any:
    try:
        asyncio.get_running_loop()
    except RuntimeError:
        pass
    else:
        if inspect.iscoroutine(verdict):
            verdict.close()
        raise _InsideEventLoop(
            "`reconcile` cannot run an async `verify` inside an event loop: use `await asyncio.to_thread(reconcile, …)`"
        )
    return loop.run_until_complete(verdict)


class _Withheld(Exception):
    """Not a `KeyError`, which a check might take to mean that the write had no such argument."""

    def __init__(self, names: object) -> None:
        super().__init__(f"the ledger has not kept {names} of this write, so only `current_key()` can check it")


class _Kept(dict[str, Any]):
    """Arguments of which some are missing. A check that did without them could find the wrong answer."""

    def __init__(self, write: PendingWrite) -> None:
        super().__init__(write.arguments or {})
        self._write = write

    def require(self, name: str) -> None:
        if self._write.arguments is None or name in self._write.withheld:
            raise _Withheld(f"the argument `{name}`")

    def __missing__(self, name: str) -> Any:
        self.require(name)
        raise KeyError(name)

    def get(self, name: str, default: Any = None, /) -> Any:
        self.require(name)
        return super().get(name, default)


def _with_arguments(verify: Verify, write: PendingWrite) -> Any:
    function, arguments = ArgumentFunction("verify", verify), _Kept(write)
    names, lone = [*arguments, *write.withheld], function.lone_parameter
    if lone is not None and (lone in names or lone not in ("args", "arguments", "_")):
        # The decorator gives a lone parameter an argument, not the dict. A check that wants the dict then raises.
        arguments.require(lone)
        if lone in names or (len(names) == 1 and "tool_call" not in write.labels):
            return verify(arguments[lone if lone in names else names[0]])
    return function(arguments, lambda: {name: {} for name in names}, before_use=arguments.require)
