"""A write takes effect once, whatever becomes of its reply."""

import json
import pickle
from dataclasses import dataclass
from decimal import Decimal

import pytest
import undaunted
from py_support import HttpError, scripted
from undaunted import RETRY, AlreadyDone, Happened, KeyConflict, NotApplied, OutcomeUnknown, WriteRefused, report_of

pytestmark = pytest.mark.usefixtures("no_waiting")


@dataclass
class Receipt:
    cents: int


@pytest.mark.parametrize("error", [ConnectionResetError(), HttpError(500), HttpError(429), ConnectionRefusedError()])
def test_a_transient_error_leaves_a_write_unknown_and_never_repeated(caller, error):
    charge, backup = scripted(error, "paid"), scripted("paid")
    call = caller.resilient(charge, [backup], write=True, retry_on=Exception)
    with pytest.raises(OutcomeUnknown, match="undaunted resolve") as raised:
        call(42)
    assert raised.value.__cause__ is error
    assert report_of(pickle.loads(pickle.dumps(raised.value))).outcome == "unknown"
    with pytest.raises(OutcomeUnknown):
        call(42)
    assert (len(charge.calls), backup.calls) == (1, [])
    assert call(43) == "paid"


def test_an_exception_of_the_users_own_keeps_its_type_and_says_that_the_outcome_is_unknown(caller):
    with pytest.raises(KeyError, match="outcome unknown"):
        caller.resilient(scripted(KeyError("receipt")), write=True)()


def test_the_message_for_a_model_does_not_invite_a_repeat(caller):
    message = caller.resilient(scripted(TimeoutError()), write=True, on_failure="message")()
    assert "must not be repeated" in message


@pytest.mark.parametrize("error", [ConnectionRefusedError(), HttpError(429)])
def test_a_single_request_that_was_turned_away_is_retried(caller, error):
    assert caller.resilient(scripted(error, "paid"), single_request=True)() == "paid"


def test_a_write_that_says_it_was_not_applied_is_retried(caller):
    assert caller.resilient(scripted(NotApplied("no lock"), "paid"), write=True)() == "paid"


def test_a_hold_of_zero_still_makes_a_function_a_write(caller):
    with pytest.raises(OutcomeUnknown):
        caller.resilient(scripted(TimeoutError(), "paid"), unknown_hold=0)()


def test_a_deduplicated_write_is_resent_under_one_key_to_one_target(caller):
    keys, backup = [], scripted("paid")

    def charge():
        keys.append(undaunted.current_key())
        raise TimeoutError

    with pytest.raises(OutcomeUnknown):
        caller.resilient(charge, [backup], deduplicated=True, max_retries=2)()
    assert keys[0] and keys == [keys[0]] * 3
    assert (backup.calls, undaunted.current_key()) == ([], None)


@pytest.mark.parametrize("key", ["order", "order-{order}", lambda order, cents=5: order])
def test_a_repeated_key_gets_the_stored_result_and_other_arguments_conflict(caller, key):
    effects = []

    def charge(order, cents=5):
        effects.append(order)
        return {"id": len(effects)}

    call = caller.resilient(charge, key=key)
    assert call(42) == call(cents=5, order=42) == {"id": 1}
    assert caller.report.replayed
    with pytest.raises(KeyConflict):
        call(42, 6)
    assert (call(43), effects) == ({"id": 2}, [42, 43])


def test_a_delivered_write_with_no_key_runs_again(caller):
    click = caller.resilient(scripted("page 2", "page 3"), write=True)
    assert (click("next"), click("next")) == ("page 2", "page 3")


def test_a_result_that_a_broken_hook_kept_from_the_caller_goes_to_the_repeat(caller):
    call = caller.resilient(scripted("first", "second"), write=True, on_report=scripted(ZeroDivisionError(), None))
    with pytest.raises(ZeroDivisionError):
        call()
    assert call() == "first"


def test_scopes_and_functions_are_independent(caller):
    scopes = iter("aba")
    call = caller.resilient(scripted(1, 2), key="k", scope=lambda: next(scopes))
    assert (call(), call(), call()) == (1, 2, 1)

    class Bank:
        def tool():
            return "bank"

    class Card:
        def tool():
            return "card"

    assert [caller.resilient(owner.tool, key="k")() for owner in (Bank, Card)] == ["bank", "card"]


def test_a_methods_own_state_does_not_hide_a_repeat():
    class Till:
        charges = 0

        @undaunted.resilient(write=True)
        def charge(self, cents):
            self.charges += 1
            raise TimeoutError

    till = Till()
    for _ in range(2):
        with pytest.raises(OutcomeUnknown):
            till.charge(5)
    assert till.charges == 1


@pytest.mark.parametrize(
    "make", [Receipt, Decimal, lambda n: {n, 9}, lambda n: bytes([n]), lambda n: 2**80 + n, lambda n: {(n,): "\ud800"}]
)
def test_arguments_that_are_not_json_are_told_apart_by_value(make):
    call = undaunted.resilient(scripted("first", "second"), key="k")
    assert call(make(1)) == call(make(1)) == "first"
    with pytest.raises(KeyConflict):
        call(make(2))


@pytest.mark.parametrize("result", [Receipt(5), (1, 2), {1: "a"}, None, "x" * (2 << 20)], ids=type)
def test_a_repeat_gets_the_result_with_its_own_type(caller, result):
    call = caller.resilient(scripted(result, "again"), key="k")
    assert call() == call() == result


def test_a_result_that_is_gone_is_an_error_and_not_another_run(monkeypatch):
    charge = scripted(Receipt(5))
    call = undaunted.resilient(charge, key="k")
    call()
    monkeypatch.setattr("undaunted._driver.write._remembered", {})
    with pytest.raises(AlreadyDone, match="already taken effect"):
        call()
    assert len(charge.calls) == 1


def test_a_result_can_be_stored_in_a_form_of_the_users_own(caller):
    codec = {"encode": lambda receipt: json.dumps(receipt.cents), "decode": lambda text: Receipt(-json.loads(text))}
    call = caller.resilient(scripted(Receipt(5)), key="k", **codec)
    assert (call(), call()) == (Receipt(5), Receipt(-5))


def test_a_definite_error_is_a_result_too(caller, monkeypatch):
    charge = scripted(HttpError(400), "paid")
    call = caller.resilient(charge, key="k")
    for _ in range(2):
        with pytest.raises(HttpError):
            call()
    monkeypatch.setattr("undaunted._driver.write._remembered", {})
    with pytest.raises(AlreadyDone, match="was not sent again: HttpError: status 400"):
        call()
    assert len(charge.calls) == 1


@pytest.mark.parametrize(
    ("verdict", "result", "runs"), [(Happened("found"), "found", 1), (True, None, 1), (False, "paid", 2)]
)
def test_verify_settles_a_write_in_doubt(caller, verdict, result, runs):
    charge, verify = scripted(TimeoutError(), "paid"), scripted(verdict)
    assert caller.resilient(charge, verify=caller.shaped(verify))(42) == result
    assert (len(charge.calls), verify.calls) == (runs, [((42,), {})])


@pytest.mark.parametrize("verdict", [None, ConnectionResetError()])
def test_a_write_stays_unknown_when_verify_cannot_tell(caller, verdict):
    charge = scripted(TimeoutError(), "paid")
    with pytest.raises(OutcomeUnknown):
        caller.resilient(charge, verify=caller.shaped(scripted(verdict)))()
    assert len(charge.calls) == 1


def test_verify_can_read_the_key(caller):
    verify = caller.shaped(lambda: Happened(undaunted.current_key()))
    assert caller.resilient(scripted(TimeoutError()), key="order-42", verify=verify)() == "order-42"


def test_on_failure_settles_a_write_only_when_it_says_so(caller):
    charge = scripted(TimeoutError(), TimeoutError(), "paid")
    answers = iter(["default", RETRY, Happened("by hand")])
    call = caller.resilient(charge, key="k", on_failure=lambda error: next(answers))
    assert (call(), call(), call()) == ("default", "by hand", "by hand")
    assert len(charge.calls) == 2


def test_a_write_that_cannot_be_recorded_is_not_sent(caller, tmp_path):
    (tmp_path / "file").write_text("")
    charge = scripted("paid")
    call = caller.resilient(charge, write=True, store=tmp_path / "file" / "ledger.db")
    with pytest.raises(WriteRefused, match="could not be recorded"):
        call()
    assert charge.calls == []


def test_safe_calls_never_create_the_default_store(caller, tmp_path):
    caller.resilient(scripted(HttpError(503), "ok"))()
    assert list(tmp_path.iterdir()) == []
