"""A second attempt beside one that is overdue."""

import asyncio
import gc
import itertools
import threading
import weakref
from contextvars import ContextVar

import pytest
import undaunted
from undaunted import Policy, last_report, resilient

HEDGED = {"policy": Policy.model(), "hedge_after": 0.01}
HOUR = 3600


def lines(report):
    return [(attempt.number, attempt.hedge, attempt.cancelled) for attempt in report.attempts]


@pytest.fixture
def release():
    release = threading.Event()
    yield release
    release.set()


@pytest.fixture
def numbers():
    return itertools.count(1)


async def test_a_hedge_answers_for_an_attempt_that_hangs_and_that_is_cancelled(numbers):
    cancelled = []

    @resilient(**HEDGED)
    async def ask():
        if (number := next(numbers)) == 1:
            try:
                await asyncio.sleep(HOUR)
            finally:
                cancelled.append(number)
        return number

    assert (await ask(), cancelled) == (2, [1])
    assert (last_report().hedges, lines(last_report())) == (1, [(1, False, True), (2, True, False)])
    assert asyncio.current_task().cancelling() == 0


def test_a_sync_hedge_answers_and_the_first_attempt_is_left_behind(numbers, release):
    @resilient(**HEDGED)
    def ask():
        return release.wait() if next(numbers) == 1 else "second"

    assert ask() == "second"
    assert lines(last_report()) == [(1, False, True), (2, True, False)]


async def test_the_first_attempt_stays_in_its_callers_task_and_can_still_win(numbers):
    hedging, hedge_cancelled = asyncio.Event(), asyncio.Event()

    @resilient(**HEDGED)
    async def ask():
        if next(numbers) == 1:
            await hedging.wait()
            return asyncio.current_task()
        hedging.set()
        try:
            await asyncio.sleep(HOUR)
        finally:
            hedge_cancelled.set()

    assert await ask() is asyncio.current_task()
    assert lines(last_report()) == [(1, False, False), (2, True, True)]
    await hedge_cancelled.wait()


async def test_a_hedge_that_fails_does_not_disturb_the_first_attempt(numbers):
    judged = asyncio.Event()

    @resilient(**HEDGED, max_retries=1, classify=lambda _: judged.set())
    async def ask():
        if next(numbers) > 1:
            raise ConnectionResetError
        await judged.wait()
        return "first"

    assert await ask() == "first"
    assert [failure.kind for failure in last_report().failures] == ["network"]


async def test_a_hedge_goes_on_when_the_first_attempt_fails(numbers):
    hedging, judged = asyncio.Event(), asyncio.Event()

    @resilient(**HEDGED, max_retries=1, classify=lambda _: judged.set())
    async def ask():
        if next(numbers) == 1:
            await hedging.wait()
            raise ConnectionResetError
        hedging.set()
        await judged.wait()
        return "second"

    assert (await ask(), last_report().attempt_count) == ("second", 2)


async def test_each_hedge_sees_its_own_callers_context_variables():
    user = ContextVar("user")

    async def call_as(name):
        numbers = itertools.count(1)

        # Longer than the timer that calls share.
        @resilient(policy=Policy.model(), hedge_after=0.3)
        async def ask():
            await asyncio.sleep(HOUR if next(numbers) == 1 else 0)
            return user.get()

        user.set(name)
        return await ask()

    assert await asyncio.gather(call_as("ada"), call_as("bob")) == ["ada", "bob"]


async def test_cancelling_the_caller_cancels_both_attempts(numbers):
    hedging, ended = asyncio.Event(), asyncio.Queue()

    @resilient(**HEDGED)
    async def ask():
        if (number := next(numbers)) == 2:
            hedging.set()
        try:
            await asyncio.sleep(HOUR)
        finally:
            ended.put_nowait(number)

    task = asyncio.create_task(ask())
    await hedging.wait()
    task.cancel()
    assert {await ended.get(), await ended.get()} == {1, 2}
    await asyncio.wait([task])
    assert task.cancelled()


async def test_an_interrupt_in_a_hedge_reaches_the_caller(numbers):
    from langgraph.errors import GraphInterrupt

    @resilient(**HEDGED)
    async def ask():
        await asyncio.sleep(HOUR if next(numbers) == 1 else 0)
        raise GraphInterrupt

    with pytest.raises(GraphInterrupt):
        await ask()
    assert asyncio.current_task().cancelling() == 0


async def test_a_hedged_stream_keeps_to_one_task_and_is_closed_with_its_consumer(numbers):
    tasks, closed = set(), asyncio.Event()

    @resilient(**HEDGED)
    async def stream():
        number = next(numbers)
        await asyncio.sleep(HOUR if number == 1 else 0)
        try:
            for item in itertools.count():
                tasks.add(asyncio.current_task())
                yield number, item
        finally:
            closed.set()

    items = stream()
    assert [await anext(items) for _ in range(3)] == [(2, 0), (2, 1), (2, 2)]
    await items.aclose()
    assert (len(tasks), closed.is_set()) == (1, True)


def test_a_sync_loser_that_wakes_up_is_never_heard(numbers, release):
    loser_closed = threading.Event()

    @resilient(**HEDGED)
    def stream():
        if next(numbers) == 1:
            try:
                release.wait()
                yield "loser"
            finally:
                loser_closed.set()
        yield "a"
        release.set()
        loser_closed.wait()
        yield "b"

    assert list(stream()) == ["a", "b"]


def test_a_write_is_never_hedged_and_says_so(caller):
    effects = []

    def charge():
        effects.append("paid")
        threading.Event().wait(0.1)

    with pytest.warns(UserWarning, match="charge ignores `hedge_after`, because a write"):
        caller.resilient(charge, write=True, **HEDGED)()
    assert effects == ["paid"]


def test_of_two_attempts_only_the_first_to_reach_a_write_makes_it(numbers, release):
    effects, loser_ended = [], threading.Event()
    charge = resilient(lambda: effects.append("paid"), write=True)

    @resilient(**HEDGED)
    def checkout():
        if next(numbers) == 1:
            try:
                release.wait()
                charge()
            finally:
                loser_ended.set()
        charge()

    checkout()
    release.set()
    assert loser_ended.wait(60)
    assert effects == ["paid"]


async def test_a_task_that_an_attempt_started_may_write_after_the_call_has_ended():
    go = asyncio.Event()

    @resilient(write=True)
    async def charge():
        return "paid"

    async def later():
        await go.wait()
        return await charge()

    @resilient(**HEDGED)
    async def start():
        return [asyncio.create_task(later())]

    [task] = await start()
    go.set()
    assert await task == "paid"


def test_a_finished_call_keeps_nothing_alive(caller):
    class Prompt:
        pass

    prompt = Prompt()
    alive = weakref.ref(prompt)
    caller.resilient(lambda _: "answer", policy=Policy.model(), hedge_after=HOUR)(prompt)
    del prompt
    for thread in threading.enumerate():
        if thread.name == "<lambda>":
            thread.join()
    gc.collect()
    assert alive() is None


@pytest.mark.parametrize(("given", "read"), [("auto", "auto"), (None, None), ("none", None), ("200ms", 0.2), (3, 3)])
def test_hedge_after_is_auto_a_duration_or_none(given, read):
    assert Policy(hedge_after=given).hedge_after == read


def test_only_the_model_preset_hedges_unasked():
    assert (Policy.model().hedge_after, undaunted.Policy.tool().hedge_after) == ("auto", None)
