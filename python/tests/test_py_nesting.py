"""A call that has a write inside it."""

import asyncio
import threading

import pytest
import undaunted
from py_support import scripted
from undaunted import NotApplied, OutcomeUnknown, ResilientToolExecutor, resilient

pytestmark = pytest.mark.usefixtures("no_waiting")


def test_an_inner_write_vouches_only_for_itself(caller):
    send_receipt = undaunted.resilient(scripted(NotApplied(), name="send_receipt"), write=True, max_retries=0)
    with pytest.raises(OutcomeUnknown):
        caller.resilient(lambda: send_receipt(), write=True)()
    assert caller.report.attempt_count == 1


@pytest.mark.parametrize("rule", [{}, {"retry_on": Exception}, {"fall_back_on": ["other", "timeout"]}])
@pytest.mark.parametrize(("error", "seen"), [(TimeoutError, OutcomeUnknown), (KeyError, KeyError)])
def test_an_outer_call_does_not_retry_an_unknown_write_or_fall_back(caller, rule, error, seen):
    charge, backup = undaunted.resilient(scripted(error()), write=True), scripted("paid")
    with pytest.raises(seen, match="undaunted resolve"):
        caller.resilient(lambda: charge(), [backup], **rule)()
    assert (caller.report.attempt_count, caller.report.gave_up, backup.calls) == (1, "write_in_doubt", [])


def test_an_outer_calls_message_does_not_invite_a_repeat_of_an_unknown_write(caller):
    charge = undaunted.resilient(scripted(KeyError()), write=True)
    assert "must not be repeated" in caller.resilient(lambda: charge(), on_failure="message")()


def test_the_doubt_survives_an_error_raised_in_its_place(caller):
    charge, backup = resilient(scripted(TimeoutError()), write=True), scripted("paid")

    def checkout():
        try:
            charge()
        except Exception:
            raise ConnectionResetError from None

    with pytest.raises(ConnectionResetError):
        caller.resilient(checkout, [backup])()
    assert (caller.report.outcome, caller.report.attempt_count, backup.calls) == ("unknown", 1, [])


async def test_the_doubt_survives_a_task_group():
    charge, backup = resilient(scripted(TimeoutError()), write=True), scripted("paid")

    async def checkout():
        async with asyncio.TaskGroup() as group:
            group.create_task(asyncio.to_thread(charge))

    with pytest.RaisesGroup(OutcomeUnknown):
        await resilient(checkout, fallbacks=[backup], retry_on=Exception)()
    assert (undaunted.last_report().outcome, backup.calls) == ("unknown", [])


def test_a_call_made_while_handling_an_unknown_write_is_retried_as_usual(caller):
    try:
        resilient(scripted(TimeoutError()), write=True)()
    except OutcomeUnknown:
        found = caller.resilient(scripted(ConnectionResetError(), "paid"))()
    assert found == "paid"


def test_a_timeout_around_a_running_write_leads_to_no_fallback():
    release, backup = threading.Event(), scripted("paid")
    charge = resilient(lambda: release.wait(), write=True)
    message = resilient(lambda: charge(), fallbacks=[backup], timeout=1, on_failure="message")()
    release.set()
    assert (undaunted.last_report().gave_up, backup.calls) == ("write_in_doubt", [])
    assert "do not repeat it" in message


async def by_decorator(primary, backup):
    await resilient(primary, fallbacks=[backup], timeout=1, max_retries=0, on_failure="message")()


async def by_executor(primary, backup):
    await ResilientToolExecutor(timeout=1, max_retries=0).execute(("a", primary), [("b", backup)])


@pytest.mark.parametrize("call", [by_decorator, by_executor])
@pytest.mark.parametrize("has_ended", [False, True])
async def test_an_async_timeout_falls_back_only_if_the_write_inside_has_ended(call, has_ended):
    release, fell_back = asyncio.Event(), asyncio.Event()

    @resilient(key="order-7")
    async def charge():
        if not has_ended:
            await release.wait()

    async def checkout():
        await asyncio.gather(charge(), release.wait())

    async def backup():
        fell_back.set()

    await call(checkout, backup)
    release.set()
    await charge()
    assert fell_back.is_set() == has_ended


@pytest.mark.parametrize("is_write", [False, True], ids=["replaced by its retry", "itself a write, left to finish"])
def test_a_write_inside_a_thread_that_timed_out_is_made_once(is_write):
    release, first_ended, runs, effects = threading.Event(), threading.Event(), [], []
    charge = resilient(lambda: effects.append("paid"), name="charge", write=True)

    def checkout():
        runs.append(1)
        if len(runs) > 1:
            return charge()
        try:
            release.wait()
            charge()
        finally:
            first_ended.set()

    resilient(checkout, timeout=1, write=is_write, on_failure="message")()
    release.set()
    assert first_ended.wait(60)
    assert (len(runs), effects) == (1 if is_write else 2, ["paid"])
