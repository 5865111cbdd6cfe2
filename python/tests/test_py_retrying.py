"""What is retried, after what wait, and what the caller gets in the end."""

import asyncio
import logging
import pickle
import traceback
from dataclasses import dataclass

import pytest
import undaunted
from py_support import HttpError, scripted
from undaunted import GIVE_UP, RETRY, Failure, Prices, Usage, report_of

pytestmark = pytest.mark.usefixtures("no_waiting")

PLAIN = {"max_retries": 2, "initial_delay": 1, "jitter": "none"}


@pytest.mark.parametrize(
    ("settings", "waits"),
    [
        ({"max_retries": 4, "initial_delay": 0.2, "max_delay": 1}, [0.2, 0.4, 0.8, 1]),
        ({"backoff": "fixed"}, [1, 1]),
        ({"backoff": "linear", "max_retries": 3}, [1, 2, 3]),
        ({"backoff_factor": 0, "initial_delay": 2}, [2, 2]),
        ({"on": {"overloaded": {"initial_delay": 3}}}, [3, 6]),
    ],
)
def test_waits_follow_the_settings(caller, settings, waits):
    tool = scripted(HttpError(503))
    with pytest.raises(HttpError):
        caller.resilient(tool, **PLAIN | settings)()
    assert (len(tool.calls), caller.waits) == (len(waits) + 1, waits)


def test_each_hint_is_a_floor_on_the_next_wait(caller):
    tool = scripted(HttpError(429, 2), HttpError(429, 15), HttpError(429, 45), "ok")
    assert caller.resilient(tool, **PLAIN | {"max_retries": 3}, max_wait="2m")() == "ok"
    assert caller.waits == [2, 15, 45]
    assert caller.report.waited >= 62


def test_a_hint_of_two_weeks_fails_at_once_and_says_when_to_come_back(caller):
    tool = scripted(HttpError(429, 14 * 86400))
    with pytest.raises(HttpError, match=r"come back in 1[34]days"):
        caller.resilient(tool)()
    assert (len(tool.calls), caller.waits) == (1, [])


def test_an_empty_account_goes_straight_to_the_fallback(caller):
    tool = scripted(HttpError(429, code="insufficient_quota"))
    assert caller.resilient(tool, [scripted("b", name="backup")])() == "b"
    assert (len(tool.calls), caller.waits, caller.report.target) == (1, [0], "backup")


def test_a_bug_is_raised_as_it_was_after_one_attempt(caller):
    bug, backup = KeyError("id"), scripted("b")

    def buggy_tool():
        raise bug

    with pytest.raises(KeyError) as raised:
        caller.resilient(buggy_tool, [backup])()
    assert raised.value is bug
    assert traceback.extract_tb(bug.__traceback__)[-1].name == "buggy_tool"
    assert (report_of(bug).attempt_count, backup.calls) == (1, [])
    assert not hasattr(bug, "__notes__")


def test_a_401_says_what_to_fix(caller):
    with pytest.raises(HttpError, match="check the API key"):
        caller.resilient(scripted(HttpError(401)))()
    assert caller.report.attempt_count == 1


def test_fallbacks_are_tried_in_order_with_the_same_arguments(caller):
    a, b, c = scripted(TimeoutError(), name="a"), scripted(HttpError(500), name="b"), scripted("ok", name="c")
    assert caller.resilient(a, [b, c], **PLAIN)(1, two=2) == "ok"
    report = caller.report
    assert "".join(attempt.target for attempt in report.attempts) == "aaabbbc"
    assert (report.target, report.attempt_count, len(report.failures)) == ("c", 7, 6)
    assert c.calls == [((1,), {"two": 2})]


def test_when_all_fail_the_primarys_error_carries_the_others(caller):
    first, second = ConnectionResetError("reset by a"), HttpError(503)
    call = caller.resilient(scripted(first, name="a"), [scripted(second, name="b")], **PLAIN, failure_threshold=0)
    for _ in range(2):
        with pytest.raises(ConnectionResetError, match="b: HttpError: status 503"):
            call()
    assert report_of(first).errors == (first, second)
    assert len(first.__notes__) == 1
    assert report_of(pickle.loads(pickle.dumps(first))) == report_of(first)


def test_a_frozen_exception_keeps_its_type(caller):
    @dataclass(frozen=True)
    class Frozen(Exception):
        status_code: int

    with pytest.raises(Frozen) as raised:
        caller.resilient(scripted(Frozen(503)), **PLAIN)()
    assert report_of(raised.value).attempt_count == 3


def test_stop_iteration_from_a_sync_function_stays_what_it_is():
    with pytest.raises(StopIteration):
        undaunted.resilient(lambda: next(iter(())))()


@pytest.mark.parametrize("rule", [TimeoutError, (OSError, TimeoutError), lambda error: "slow" in str(error)])
def test_retry_on_means_those_errors_and_no_others(caller, rule):
    tool = scripted(TimeoutError("slow"), HttpError(503), "never")
    with pytest.raises(HttpError):
        caller.resilient(tool, retry_on=rule)()
    assert len(tool.calls) == 2


def test_retry_on_can_add_an_error_that_is_not_usually_retried(caller):
    assert caller.resilient(scripted(ValueError(), "ok"), retry_on=ValueError)() == "ok"


def test_a_classifier_comes_before_ours(caller):
    def classify(error):
        return Failure("rate_limited", wait_hint=7) if isinstance(error, LookupError) else None

    assert caller.resilient(scripted(LookupError(), HttpError(503), "ok"), classify=classify, **PLAIN)() == "ok"
    assert caller.waits == [7, 2]


def test_a_repaired_request_is_tried_and_without_repair_it_is_not(caller):
    def search(query, limit=500, **extra):
        if limit > 100:
            raise HttpError(400)
        return query, limit, extra

    def repair(error, arguments):
        return {"limit": arguments["limit"] // 4, "shortened": True}

    assert caller.resilient(search, repair=repair)("q") == ("q", 31, {"shortened": True})
    with pytest.raises(HttpError):
        caller.resilient(search)("q")
    assert caller.report.attempt_count == 1


def test_on_failure_can_return_a_flagged_message(caller):
    message = caller.resilient(scripted(HttpError(503)), on_failure="message", **PLAIN)()
    assert message.is_error
    assert "failed after 3 attempts: HttpError: status 503" in message


def test_on_failure_can_start_again_or_supply_a_value(caller):
    answers, tool = iter([RETRY, "default"]), scripted(HttpError(503))
    assert caller.resilient(tool, on_failure=lambda error: next(answers), **PLAIN)() == "default"
    assert (len(tool.calls), caller.report.outcome) == (6, "failure")


@pytest.mark.parametrize("answer", [GIVE_UP, None])
def test_on_failure_gives_up_unless_it_says_otherwise(caller, answer):
    with pytest.raises(HttpError):
        caller.resilient(scripted(HttpError(400)), on_failure=lambda error: answer)()


async def test_hooks_of_an_async_function_may_be_async():
    seen = []

    async def hook(event):
        await asyncio.sleep(0)
        seen.append(type(event).__name__)
        return "stand-in"

    @undaunted.resilient(max_retries=1, on_retry=hook, on_failure=hook, on_report=hook)
    async def tool():
        raise ConnectionResetError

    assert await tool() == "stand-in"
    assert seen == ["Retry", "ConnectionResetError", "Report"]


def test_an_async_hook_on_a_sync_function_is_an_error_and_not_a_result():
    async def hook(error): ...

    with pytest.raises(TypeError, match="is async"):
        undaunted.resilient(scripted(KeyError()), on_failure=hook)()


def test_the_report_has_tokens_and_cost(caller):
    caller.resilient(scripted("ok"), usage=lambda _: Usage(2_000_000, 500_000), prices=Prices(3, 10))()
    assert (caller.report.usage, caller.report.to_dict()["cost"]) == (Usage(2_000_000, 500_000), 11)


@pytest.mark.parametrize(
    ("usage", "fault"),
    [
        (lambda _: (10, 5), "returned a tuple"),
        (lambda result: result.usage, "raised AttributeError"),
        (lambda _: Usage(None, 5), "raised TypeError"),
        (lambda _: Usage(-1, 5), "raised ValueError"),
    ],
)
def test_a_broken_usage_hook_is_named_and_the_result_is_kept(caller, usage, fault):
    with pytest.warns(UserWarning, match=f"`usage` {fault}.*undaunted.Usage"):
        assert caller.resilient(scripted("paid"), usage=usage, write=True)() == "paid"
    assert (caller.report.outcome, caller.report.usage) == ("success", None)


def test_a_broken_usage_hook_does_not_end_a_stream(caller):
    def stream():
        yield from "abc"

    items = []
    with pytest.warns(UserWarning, match="`usage` returned a str") as warned:
        caller.drain(caller.resilient(stream, usage=str)(), items)
    assert (items, len(warned)) == (["a", "b", "c"], 1)


def test_prices_that_name_no_target_draw_a_warning():
    with pytest.warns(UserWarning, match=r"`tol` and none of the targets \(`tool`\)"):
        undaunted.resilient(scripted("ok"), usage=lambda _: None, prices={"tol": Prices(1, 2)})


@pytest.mark.parametrize("price", [None, "3"])
def test_a_price_must_be_a_number(price):
    with pytest.raises(TypeError, match="the price `input` must be a number"):
        Prices(price, 2)


def test_retries_are_logged_without_the_targets_words(caller, caplog):
    caplog.set_level(logging.INFO, "undaunted")
    with pytest.raises(HttpError):
        caller.resilient(scripted(HttpError(503, message="bad key sk-secret")), **PLAIN)("my prompt")
    assert [record.levelname for record in caplog.records] == ["INFO", "INFO", "WARNING"]
    assert "overloaded" in caplog.text
    assert "sk-secret" not in caplog.text
    assert "my prompt" not in caplog.text
