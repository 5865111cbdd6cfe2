"""`ResilientToolExecutor`."""

import asyncio
import time

import pytest
from py_support import HttpError, scripted
from undaunted import ResilientToolExecutor, ToolCallError, ToolCallResult, resilient


@pytest.fixture
def waits(monkeypatch):
    """What was asked of `asyncio.sleep`, which returns at once."""
    asked = []

    async def sleep(seconds):
        asked.append(seconds)

    monkeypatch.setattr(asyncio, "sleep", sleep)
    return asked


def tool(name, *outcomes):
    script = scripted(*outcomes)

    async def function(**kwargs):
        return script(**kwargs)

    function.calls = script.calls
    return name, function


def test_the_arguments_are_attributes_with_these_defaults():
    defaults = {"max_retries": 3, "base_delay": 0.5, "max_delay": 8.0, "timeout": 10.0, "is_retryable": None}
    assert vars(ResilientToolExecutor()) == defaults
    assert list(vars(ResilientToolExecutor(1, 2, 3, 4, callable)).values()) == [1, 2, 3, 4, callable]


@pytest.mark.parametrize("name", ["max_retries", "base_delay", "max_delay", "timeout"])
def test_a_negative_argument_is_refused_by_name(name):
    with pytest.raises(ValueError, match=name):
        ResilientToolExecutor(**{name: -1})


def test_a_result_needs_only_success():
    assert ToolCallResult(True) == ToolCallResult(True, None, None, 0, 0.0, [])


async def test_keyword_arguments_reach_the_tool_and_its_result_comes_back():
    search = tool("search", "found")
    result = await ResilientToolExecutor().execute(primary=search, query="q", self="s")
    assert result == ToolCallResult(True, "search", "found", 1, result.total_latency_ms, [])
    assert search[1].calls == [((), {"query": "q", "self": "s"})]


async def test_waits_double_up_to_the_cap_whatever_the_target_hints(waits):
    executor = ResilientToolExecutor(max_retries=5, base_delay=100, max_delay=500)
    result = await executor.execute(tool("a", ConnectionRefusedError(), HttpError(429, 9999)))
    assert waits == pytest.approx([100, 200, 400, 500, 500], abs=2)
    assert result.attempts == 6


async def test_a_timed_out_call_is_cancelled_and_retried(waits):
    cancelled = []

    async def hang():
        try:
            await asyncio.Event().wait()
        except asyncio.CancelledError:
            cancelled.append(True)
            raise

    executor = ResilientToolExecutor(max_retries=1, base_delay=100, max_delay=100, timeout=0.01)
    executor.is_retryable = lambda error: False
    result = await executor.execute(("slow", hang))
    assert (result.success, len(cancelled), waits) == (False, 2, [pytest.approx(100, abs=2)])
    assert all("timed out" in message for message in result.errors)


@pytest.mark.parametrize("error", [ToolCallError("a", "no", retryable=False), KeyError(), HttpError(401)])
async def test_a_failure_that_is_not_retryable_goes_straight_to_the_fallback(error, waits):
    result = await ResilientToolExecutor().execute(tool("a", error), fallbacks=[tool("b", "ok")])
    assert (result.tool_used, result.attempts, len(result.errors), waits) == ("b", 2, 1, [])


async def test_attempts_errors_and_latency_are_counted_over_all_tools():
    fallbacks = [tool("b", HttpError(500)), tool("c", "ok")]
    started = time.perf_counter()
    result = await ResilientToolExecutor(2, 0.01).execute(tool("a", TimeoutError()), fallbacks=fallbacks)
    assert (result.success, result.tool_used, result.attempts, len(result.errors)) == (True, "c", 7, 6)
    assert 59 <= result.total_latency_ms <= (time.perf_counter() - started) * 1000


async def test_when_all_fail_no_tool_was_used_and_every_message_is_listed(waits):
    first = tool("a", ToolCallError("a", "one"), ToolCallError("a", "two"))
    result = await ResilientToolExecutor(max_retries=1).execute(first, [tool("b", ValueError("three"))])
    assert (result.success, result.tool_used, result.result) == (False, None, None)
    assert result.errors == ["a: one", "a: two", "b: ValueError: three"]


@pytest.mark.parametrize(
    ("error", "retried"),
    [
        (ToolCallError("a", "busy"), True),
        (TimeoutError(), True),
        (ConnectionResetError(), True),
        (HttpError(429), True),
        (HttpError(501), True),
        (HttpError(400), False),
        (HttpError(423), False),
        (PermissionError(), False),
        (ValueError("timeout"), False),
    ],
)
async def test_only_timeouts_network_errors_429_and_5xx_are_retried(error, retried, waits):
    assert (await ResilientToolExecutor().execute(tool("a", error, "ok"))).success == retried


async def test_is_retryable_replaces_the_rule(waits):
    executor = ResilientToolExecutor(is_retryable=lambda error: isinstance(error, ValueError))
    assert (await executor.execute(tool("a", ValueError(), HttpError(503), "ok"))).attempts == 2


async def test_one_executor_serves_any_number_of_tools_and_calls_share_nothing():
    executor = ResilientToolExecutor(base_delay=0)
    tools = [tool("same", HttpError(503)) for _ in range(30)] + [("sync", lambda: "ok")]
    results = await asyncio.gather(*map(executor.execute, tools))
    assert [result.attempts for result in results] == [4] * 30 + [1]


@pytest.mark.parametrize("nested", [False, True])
@pytest.mark.parametrize("error", [ConnectionResetError, KeyError])
async def test_a_write_in_doubt_is_not_followed_by_a_fallback(error, nested):
    write, backup = resilient(tool("a", error())[1], write=True), tool("b", "paid")
    charge = resilient(write) if nested else write
    result = await ResilientToolExecutor(is_retryable=lambda _: True).execute(("a", charge), [backup])
    assert (result.success, result.attempts, backup[1].calls) == (False, 1, [])


async def test_cancelling_the_caller_tries_no_fallback():
    started, backup = asyncio.Event(), tool("b", "ok")

    async def hang():
        started.set()
        await asyncio.Event().wait()

    task = asyncio.create_task(ResilientToolExecutor(timeout=3600).execute(("a", hang), [backup]))
    await started.wait()
    task.cancel()
    await asyncio.wait([task])
    assert (task.cancelled(), backup[1].calls) == (True, [])
