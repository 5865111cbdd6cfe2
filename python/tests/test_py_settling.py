"""Listing, settling and reconciling the writes in doubt."""

import asyncio
import logging
import os
import subprocess
import sys
import time
from decimal import Decimal

import pytest
import undaunted
from ledger_clock import DAY, age
from py_support import scripted
from undaunted import (
    AlreadyDone,
    AlreadySettled,
    CannotSettle,
    Happened,
    KeyConflict,
    NoSuchWrite,
    OutcomeUnknown,
    ToolCallError,
    pending,
    reconcile,
    reopen,
    resilient,
    resolve,
)

pytestmark = pytest.mark.usefixtures("no_waiting")


def refunder(*outcomes, **options):
    bank = scripted(*outcomes)

    def refund(order, cents, **rest):
        return bank(order, cents)

    return resilient(refund, **{"write": True, "name": "refund", **options}), bank.calls


def lose(function, *args, **kwargs):
    with pytest.raises(OutcomeUnknown) as raised:
        function(*args, **kwargs)
    return raised.value


def test_a_write_in_doubt_has_one_id_and_key_in_its_error_report_log_and_listing(caplog):
    refund, _ = refunder(TimeoutError(), key="order", labels=lambda order, cents: {"customer": f"c{order}"})
    error = lose(refund, 7, 500)
    (write,) = pending()
    report = undaunted.report_of(error)
    assert (error.write_id, error.key) == (report.write.id, report.write.key) == (write.id, "7")
    assert (write.labels, write.arguments) == ({"customer": "c7"}, {"order": 7, "cents": 500})
    assert f"undaunted resolve {write.id}" in caplog.text


def test_a_settlement_gives_repeats_its_result_and_can_be_taken_back():
    refund, paid = refunder(TimeoutError(), "second", key="order")
    id = lose(refund, 7, 500).write_id
    resolve(id, happened=True, result={"receipt": 1}, by="ann", note="on the statement")
    assert (refund(7, 500), pending()) == ({"receipt": 1}, [])
    with pytest.raises(AlreadySettled, match=r"happened by ann .*on the statement"):
        resolve(id, happened=False)
    with pytest.raises(NoSuchWrite):
        resolve(id[:-1], happened=False)

    reopen(id)
    lose(refund, 7, 500)
    resolve(id, happened=False)
    assert (refund(7, 500), len(paid)) == ("second", 2)
    with pytest.raises(CannotSettle):
        reopen(id)


@pytest.mark.parametrize("finding", [{"happened": "no"}, {"happened": None}, {"happened": False, "result": 1}])
def test_a_doubtful_finding_settles_nothing(finding):
    id = lose(refunder(TimeoutError())[0], 7, 500).write_id
    with pytest.raises((TypeError, ValueError)):
        resolve(id, **finding)
    assert len(pending()) == 1


def test_a_mistyped_store_draws_a_warning_and_is_not_created(tmp_path):
    with pytest.warns(UserWarning, match="no ledger at"):
        assert pending(store=tmp_path / "legder.db") == []
    with pytest.raises(NoSuchWrite, match="no ledger at"):
        resolve("id", happened=True, store=tmp_path / "legder.db")
    assert list(tmp_path.iterdir()) == []


def test_a_reworded_repeat_is_not_released_by_a_check_of_its_own_arguments():
    refund, paid = refunder(TimeoutError(), key="order", verify=lambda order, cents: None if cents == 500 else False)
    first = lose(refund, 7, 500)
    second = lose(refund, 7, 600)
    assert isinstance(second, KeyConflict)
    assert (second.write_id, len(paid)) == (first.write_id, 1)


def test_the_error_tells_the_operator_and_not_the_model_what_verify_raised():
    options = {"key": "order", "verify": lambda order, cents: {}["statement"]}
    refund, _ = refunder(TimeoutError(), **options)
    assert "`verify` could not tell, because it raised KeyError: 'statement'" in str(lose(refund, 7, 500))

    refund, _ = refunder(TimeoutError(), on_failure="message", **options)
    message = refund(8, 500)
    assert "outcome unknown" in message and "statement" not in message


def test_an_async_verify_of_a_sync_write_is_pointed_out_before_anything_is_sent():
    async def verify(order, cents):
        return True

    with pytest.warns(UserWarning, match="is sync, so its async `verify` will fail"):
        refunder("paid", key="order", verify=verify)


def test_keep_for_sets_how_long_a_key_names_its_write(tmp_path):
    refund, _ = refunder("first", "second", key="order", keep_for="7d", store=tmp_path / "ledger.db")
    results = []
    for _ in range(3):
        results.append(refund(7, 500))
        age(tmp_path / "ledger.db", 4 * DAY)
    assert results == ["first", "first", "second"]


@pytest.mark.parametrize("key", [lambda args: args["order"], lambda order: order, lambda order, **_: order])
def test_a_key_may_take_the_dict_or_the_arguments(key):
    refund, _ = refunder(TimeoutError(), key=key)
    assert lose(refund, 7, cents=500).key == "7"


async def found_async(order, **_):
    return Happened({"receipt": order})


@pytest.mark.parametrize(
    "verify",
    [
        {"refund": lambda args: Happened({"receipt": args["order"]})},
        {"refund": lambda order: Happened({"receipt": order})},
        {"refund": lambda order, cents: Happened({"receipt": order})},
        {"refund": found_async},
        lambda write: Happened({"receipt": int(undaunted.current_key())}),
    ],
)
def test_reconcile_takes_every_form_of_verify(verify):
    refund, paid = refunder(TimeoutError(), key="order")
    lose(refund, 7, 500, reason="It came late and broken. " * 10)
    assert [write.key for write in reconcile(verify).happened] == ["7"]
    assert (refund(7, 500, reason="It came late and broken. " * 10), len(paid)) == ({"receipt": 7}, 1)


def test_reconcile_settles_each_way_and_goes_on_after_a_check_that_raises(caplog):
    refund, _ = refunder(TimeoutError(), key="order")
    for order in range(5):
        lose(refund, order, 500)
    verify = {"refund": lambda order, **_: [True, False, None, "yes"][order]}
    assert len(reconcile(verify, older_than="1h").pending) == 5
    done = reconcile(verify)
    keys = [sorted(write.key for write in writes) for writes in (done.happened, done.not_happened, done.pending)]
    assert keys == [["0"], ["1"], ["2", "3", "4"]]
    assert "IndexError" in caplog.text


@pytest.mark.parametrize("argument", [{"token": "hunter2"}, {"body": "x" * 5000}, {"amount": Decimal(5)}])
def test_reconcile_gives_no_verdict_from_an_argument_that_was_not_kept_exactly(argument, tmp_path):
    lose(refunder(TimeoutError())[0], 7, 500, **argument)
    (name,) = argument
    checks = [lambda args: args[name] is None, lambda args: bool(args.get(name))]
    for check in [*checks, lambda order, token=None, body=None, amount=None, **_: False]:
        assert len(reconcile({"refund": check}).pending) == 1
    assert not any(b"hunter2" in file.read_bytes() for file in tmp_path.rglob("ledger.db*") if file.is_file())
    assert len(reconcile({"refund": lambda order, **_: False}).not_happened) == 1


async def test_reconcile_keeps_a_write_pending_that_was_still_running_when_it_was_checked():
    may_end = asyncio.Event()

    @resilient(key="order", timeout=0.01)
    async def refund(order):
        await may_end.wait()
        raise TimeoutError

    with pytest.raises(OutcomeUnknown):
        await refund(7)
    assert [write.key for write in reconcile(lambda write: False).pending] == ["7"]

    loop = asyncio.get_running_loop()

    def look_just_before_it_happens(write):
        loop.call_soon_threadsafe(may_end.set)
        while pending()[0].still_running:
            time.sleep(0.01)
        return False

    done = await asyncio.to_thread(reconcile, look_just_before_it_happens)
    assert (done.not_happened, len(done.pending)) == ([], 1)


async def test_reconcile_says_that_it_cannot_await_a_check_inside_an_event_loop():
    lose(refunder(TimeoutError())[0], 7, 500)

    async def check(write):
        return True

    with pytest.raises(RuntimeError, match="to_thread"):
        reconcile(check)
    assert len((await asyncio.to_thread(reconcile, check)).happened) == 1


def test_a_write_whose_coroutine_never_ran_is_not_recorded_as_done():
    with pytest.raises(TypeError, match="returned a coroutine"):
        resilient(lambda order: asyncio.sleep(0), name="refund", key="order")(7)
    assert [write.key for write in pending()] == ["7"]


def test_a_write_inside_a_write_is_one_pending_entry(caller):
    inner, paid = refunder(TimeoutError(), "second", key="order")
    outer = caller.resilient(lambda order: inner(order, 500), name="checkout", key="order")
    error = lose(outer, 7)
    (write,) = pending()
    assert (write.id, [each.operation for each in write.includes]) == (error.write_id, ["refund"])
    resolve(write.id, happened=False)
    assert (outer(7), len(paid), pending()) == ("second", 2, [])


def test_an_outer_verify_settles_the_write_inside(caller):
    inner, _ = refunder(TimeoutError(), key="order")
    assert caller.resilient(lambda: inner(7, 500), verify=lambda: Happened("found"))() == "found"
    assert pending() == []
    with pytest.raises(AlreadyDone):
        inner(7, 500)


@pytest.mark.parametrize("error", [TimeoutError(), ToolCallError("refund", "declined", retryable=False)])
def test_no_rule_of_a_safe_function_repeats_a_write_that_is_its_fallback(error):
    refund, paid = refunder(error)
    with pytest.raises((OutcomeUnknown, ToolCallError, ConnectionResetError)):
        resilient(scripted(ConnectionResetError()), fallbacks=[refund], retry_on=Exception)(7, 500)
    assert len(paid) == 1


def test_a_handler_can_ask_for_the_default(caller):
    with pytest.raises(KeyError):
        caller.resilient(scripted(KeyError()), on_failure=caller.shaped(lambda _: undaunted.DEFAULT))()


def test_a_ledger_failure_is_logged_with_its_cause_and_kept_from_the_model(tmp_path, caplog):
    (tmp_path / "ledger.db").write_text("this is not a database, and is long enough to show it" * 20)
    refund, _ = refunder("paid", store=tmp_path / "ledger.db")
    with caplog.at_level(logging.WARNING):
        told = resilient(lambda: refund(7, 500), on_failure="message")()
    assert "not a database" in caplog.text
    assert "could not be recorded" in told
    assert str(tmp_path) not in told


def test_a_store_in_memory_makes_no_file(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    error = lose(refunder(TimeoutError(), store=":memory:")[0], 7, 500)
    assert resolve(error.write_id, happened=False, store=":memory:").operation == "refund"
    assert list(tmp_path.iterdir()) == []


USERS_TESTS = """
import pytest, undaunted

is_down, paid = False, []

@undaunted.resilient(fallbacks=[lambda: "backup"], gate="search", max_retries=0, store="redis://127.0.0.1:1")
def search():
    if is_down:
        raise ConnectionResetError
    return "primary"

@undaunted.resilient(key="order-1", store="ledger.db")
def pay():
    paid.append(1)

@pytest.mark.parametrize("number", [1, 2])
def test_each_starts_afresh(fresh_undaunted, number):
    global is_down
    is_down = False
    assert search() == "primary"
    is_down = True
    for _ in range(50):
        search()
    assert undaunted.last_report().attempt_count == 1, "the gate is open"
    pay(), pay()
    assert len(paid) == number
"""


def test_the_fixture_gives_each_of_a_users_tests_fresh_gates_and_an_empty_ledger(tmp_path):
    (tmp_path / "test_users.py").write_text(USERS_TESTS)
    command = [sys.executable, "-m", "pytest", "-q", "-p", "undaunted._pytest"]
    environment = {**os.environ, "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
    done = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True)
    assert "2 passed" in done.stdout, done.stdout + done.stderr
    assert not (tmp_path / "ledger.db").exists()
