"""Timeouts, cancellation and interrupts. An hour stands for a wait that only they can end."""

import asyncio
import signal
import threading
import time
from contextvars import ContextVar
from functools import partial

import pytest
import undaunted
from py_support import Caller, HttpError, output_of, scripted, start_script
from undaunted import resilient

HOUR = 3600
LONG_BACKOFF = {"initial_delay": HOUR, "jitter": "none", "max_wait": None}


async def test_a_timed_out_attempt_is_cancelled_and_retried_at_once():
    events = []

    @resilient(timeout=0.01, on_retry=lambda retry: events.append(retry.wait))
    async def tool():
        if events:
            return "ok"
        try:
            await asyncio.sleep(HOUR)
        finally:
            events.append("cancelled")

    assert await tool() == "ok"
    assert events == ["cancelled", 0]
    # The timeout's own cancellation must not be left to hit the caller.
    await asyncio.sleep(0)


@pytest.mark.parametrize("limit", ["timeout", "deadline"])
async def test_the_last_timeout_is_a_timeout_error(limit):
    async def hang():
        await asyncio.sleep(HOUR)

    with pytest.raises(asyncio.TimeoutError, match="hang timed out") as raised:
        await resilient(hang, max_retries=0, **{limit: 0.2})()
    assert isinstance(raised.value, TimeoutError)


async def test_long_timeouts_hit_only_the_calls_that_hang():
    @resilient(timeout=1, max_retries=0)
    async def tool(hangs):
        if hangs:
            await asyncio.sleep(HOUR)
        return "ok"

    hanging = asyncio.gather(tool(True), tool(True), return_exceptions=True)
    assert await tool(False) == "ok"
    assert [isinstance(error, TimeoutError) for error in await hanging] == [True, True]


def test_a_sync_function_stays_on_the_callers_thread_unless_a_timeout_is_set():
    assert resilient(threading.current_thread, policy=undaunted.Policy.model())() is threading.current_thread()
    assert resilient(threading.current_thread, timeout=HOUR)() is not threading.current_thread()


def test_a_sync_timeout_frees_the_caller_and_leaves_the_thread_running():
    release, finished = threading.Event(), threading.Event()

    @resilient(timeout=0.01, max_retries=0)
    def hang():
        release.wait()
        finished.set()

    with pytest.raises(TimeoutError):
        hang()
    release.set()
    assert finished.wait(60)


def test_threads_left_behind_are_bounded():
    release, threads = threading.Event(), threading.active_count()
    hang = resilient(release.wait, name="stuck", timeout=0.001, max_retries=300, initial_delay=0, gate=False)
    with pytest.raises(undaunted.NotApplied, match="256 calls that timed out are still running"):
        hang()
    assert threading.active_count() <= threads + 256
    release.set()


def test_an_attempt_sees_the_callers_context_variables(caller):
    user = ContextVar("user")
    user.set("ada")
    for write in (False, True):
        assert caller.resilient(lambda: user.get(), timeout=HOUR, write=write)() == "ada"


async def test_a_stream_that_goes_quiet_times_out():
    @resilient(idle_timeout=0.01)
    async def stream():
        yield "a"
        await asyncio.sleep(HOUR)

    items = stream()
    assert await anext(items) == "a"
    with pytest.raises(TimeoutError):
        await anext(items)


async def test_a_slow_consumer_does_not_use_up_the_timeout():
    @resilient(timeout=1)
    async def stream():
        for item in range(2):
            await asyncio.sleep(0.001)
            yield item

    items = stream()
    assert await anext(items) == 0
    await asyncio.sleep(1.1)
    assert [item async for item in items] == [1]


def test_a_streams_deadline_passes_while_its_consumer_is_away(caller):
    closed = threading.Event()

    def stream():
        try:
            yield from range(2)
        finally:
            closed.set()

    class SlowReader(list):
        def append(self, item):
            super().append(item)
            time.sleep(0.6)

        def extend(self, items):
            for item in items:
                self.append(item)

    read = SlowReader()
    with pytest.raises(TimeoutError):
        caller.drain(caller.resilient(stream, deadline=0.5)(), read)
    assert read == [0]
    assert closed.wait(60)


@pytest.mark.parametrize("limit", ["timeout", "deadline"])
@pytest.mark.parametrize("forms", ["sync, sync", "async, sync", "async, async"])
def test_a_verify_that_hangs_cannot_tell_once_time_is_up(limit, forms):
    caller, release = Caller(is_async=forms.startswith("async")), threading.Event()
    verify = (lambda: asyncio.sleep(HOUR)) if forms.endswith("async") else release.wait
    charge = scripted(ConnectionResetError())
    with pytest.raises(undaunted.OutcomeUnknown):
        caller.resilient(lambda: charge(), verify=lambda: verify(), **{limit: 1})()
    release.set()
    assert len(charge.calls) == 1


def test_a_sync_verify_stays_on_the_callers_thread_unless_a_time_limit_is_set(caller):
    charge = scripted(ConnectionResetError())
    found = caller.resilient(lambda: charge(), verify=lambda: undaunted.Happened(threading.get_ident()))()
    assert found == threading.get_ident()


@pytest.mark.parametrize("gate", [True, False])
@pytest.mark.parametrize("where", ["attempt", "wait"])
async def test_a_cancelled_task_ends_at_once(where, gate):
    reached, attempts = asyncio.Event(), []

    @resilient(retry_on=lambda _: True, on_retry=lambda _: reached.set(), gate=gate, timeout=HOUR, **LONG_BACKOFF)
    async def tool():
        attempts.append(where)
        if where == "wait":
            raise HttpError(503)
        reached.set()
        await asyncio.sleep(HOUR)

    task = asyncio.create_task(tool())
    await reached.wait()
    task.cancel()
    await asyncio.wait([task])
    assert task.cancelled()
    assert len(attempts) == 1


async def test_a_cancellation_that_comes_during_a_timeout_wins():
    cleaning_up, attempts = asyncio.Event(), []

    @resilient(timeout=0.01)
    async def tool():
        attempts.append(1)
        try:
            await asyncio.sleep(HOUR)
        finally:
            cleaning_up.set()
            await asyncio.sleep(HOUR)

    task = asyncio.create_task(tool())
    await cleaning_up.wait()
    task.cancel()
    await asyncio.wait([task])
    assert (task.cancelled(), len(attempts)) == (True, 1)


async def test_other_tasks_run_while_one_is_in_backoff():
    backing_off = asyncio.Event()

    @resilient(on_retry=lambda _: backing_off.set(), **LONG_BACKOFF)
    async def tool(fails):
        if fails:
            raise HttpError(503)
        return "ok"

    task = asyncio.create_task(tool(True))
    await backing_off.wait()
    assert await tool(False) == "ok"
    assert not task.done()
    task.cancel()


@pytest.mark.parametrize("where", ["attempt", "timed attempt", "wait", "gateless wait"])
def test_ctrl_c_ends_a_sync_call_at_once(where):
    script = """
        import signal, sys, time, undaunted
        signal.signal(signal.SIGINT, signal.default_int_handler)
        where = sys.argv[1]

        @undaunted.resilient(
            retry_on=BaseException, initial_delay=3600, jitter="none", max_wait=None, gate="gateless" not in where,
            timeout=3600 if "timed" in where else None, on_retry=lambda _: print("there", flush=True),
        )
        def tool():
            if "wait" in where:
                raise ConnectionResetError
            print("there", flush=True)
            time.sleep(3600)

        try:
            tool()
        except KeyboardInterrupt:
            print(undaunted.last_report().outcome, undaunted.last_report().attempt_count)
    """
    process = start_script(script, where)
    assert process.stdout.readline() == "there\n"
    process.send_signal(signal.SIGINT)
    assert output_of(process) == "cancelled 1\n"


def test_a_langgraph_interrupt_passes_through_a_retry_everything_rule(caller):
    from langgraph.errors import GraphInterrupt

    interrupt = GraphInterrupt()
    tool, backup = scripted(interrupt), scripted("b")
    with pytest.raises(GraphInterrupt) as raised:
        caller.resilient(tool, [backup], retry_on=Exception, on_failure="message")()
    assert raised.value is interrupt
    assert (len(tool.calls), backup.calls, vars(interrupt)) == (1, [], {})


@pytest.mark.parametrize("leaves", ["timeout", "cancellation"])
async def test_a_write_that_outlives_its_caller_keeps_its_place_in_max_in_flight(leaves):
    release, started = asyncio.Event(), asyncio.Queue()

    async def charge(order):
        started.put_nowait(order)
        await release.wait()
        return order

    limited = partial(resilient, charge, write=True, gate=f"shop {leaves}", max_in_flight=1)
    first = asyncio.create_task(limited(timeout=0.01 if leaves == "timeout" else None)(1))
    assert await started.get() == 1
    if leaves == "cancellation":
        first.cancel()
    await asyncio.gather(first, return_exceptions=True)
    with pytest.raises(undaunted.Unavailable):
        await limited(max_wait=0.1)(2)
    release.set()
    assert await limited()(3) == 3
