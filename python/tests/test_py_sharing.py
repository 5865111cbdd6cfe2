"""Gates, between functions, threads, event loops and forked processes."""

import asyncio
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
import undaunted
from py_support import HttpError, output_of, scripted, start_script
from undaunted import Unavailable, resilient

BREAKER = {"failure_threshold": 3, "cooldown": 3600, "when_open": "fail", "max_retries": 2, "initial_delay": 0}


@pytest.fixture
def gate(request):
    return request.node.nodeid


def test_functions_with_one_gate_name_share_an_outage(caller, gate):
    with pytest.raises(HttpError):
        caller.resilient(scripted(HttpError(503)), gate=gate, **BREAKER)()
    other = scripted("ok")
    with pytest.raises(Unavailable, match="gate is open"):
        caller.resilient(other, gate=gate, **BREAKER)()
    assert other.calls == []
    assert caller.resilient(other, gate=f"not {gate}", **BREAKER)() == "ok"


def test_while_the_gate_is_open_calls_go_straight_to_the_fallback(caller):
    primary = scripted(HttpError(503))
    call = caller.resilient(primary, [scripted("b", name="backup")], **BREAKER | {"when_open": "wait"})
    assert [call() for _ in range(20)] == ["b"] * 20
    assert (len(primary.calls), caller.report.attempt_count) == (3, 1)


@pytest.mark.filterwarnings("ignore:.*because it has no gate")
def test_a_function_has_a_gate_of_its_own_unless_it_is_turned_off(caller):
    for gate, second_error in ((None, Unavailable), (False, HttpError)):
        call = caller.resilient(scripted(HttpError(503)), gate=gate, **BREAKER)
        for error in (HttpError, second_error):
            with pytest.raises(error):
                call()


def test_with_waiting_off_a_pause_is_skipped_but_still_reported(caller, gate, no_waiting):
    spent = HttpError(429, 590)
    spent.headers |= {"x-ratelimit-limit-requests": "10", "x-ratelimit-remaining-requests": "0"}
    with pytest.raises(HttpError):
        caller.resilient(scripted(spent), gate=gate)()
    assert caller.resilient(scripted("ok"), gate=gate, max_wait=None)() == "ok"
    assert caller.report.waited > 400


async def test_with_waiting_off_a_crowd_gets_through_an_outage(no_waiting):
    flaky = scripted(*[HttpError(503)] * 60, "ok")

    @resilient(policy=undaunted.Policy.model(max_retries=100, max_wait="10h", cooldown="5m"))
    async def tool():
        await asyncio.sleep(0)
        return flaky()

    assert await asyncio.gather(*(tool() for _ in range(50))) == ["ok"] * 50


def test_waiting_comes_back_after_the_switch():
    with undaunted.set_testing(True):
        pass
    slept = []
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("time.sleep", slept.append)
        resilient(scripted(HttpError(503), "ok"), gate=False, initial_delay=20, jitter="none")()
    assert slept == [pytest.approx(20, abs=5)]


def test_threads_and_event_loops_wake_each_other_at_a_gate(gate):
    running, most = set(), []
    options = {"gate": gate, "max_in_flight": 2, "max_wait": None}

    @resilient(**options)
    def in_thread(number):
        running.add(number)
        threading.Event().wait(0.001)
        most.append(len(running))
        running.remove(number)

    @resilient(**options)
    async def on_loop(number):
        running.add(number)
        await asyncio.sleep(0.001)
        most.append(len(running))
        running.remove(number)

    with ThreadPoolExecutor(16) as pool:
        list(pool.map(lambda number: in_thread(number) if number % 2 else asyncio.run(on_loop(number)), range(300)))
    assert (len(most), max(most)) == (300, 2)


async def test_a_cancelled_caller_gives_up_its_place():
    inside = asyncio.Event()

    @resilient(max_in_flight=1, max_wait=None, timeout=None)
    async def tool(hangs):
        inside.set()
        await asyncio.sleep(3600 if hangs else 0)
        return "ok"

    holder, first, second = (asyncio.create_task(tool(hangs)) for hangs in (True, True, False))
    await inside.wait()
    first.cancel()
    holder.cancel()
    assert await second == "ok"


def test_a_forked_child_has_free_gates_and_the_same_ledger():
    script = """
        import os, threading, warnings, undaunted
        warnings.simplefilter("ignore", DeprecationWarning)
        inside = threading.Barrier(3)

        def work(hangs):
            if hangs:
                inside.wait()
                threading.Event().wait()

        @undaunted.resilient(key="order")
        def charge(order):
            print("charged", order, flush=True)

        tools = [undaunted.resilient(work, gate=gate, max_in_flight=1, when_open="fail") for gate in ("named", None)]
        for tool in tools:
            threading.Thread(target=tool, args=[True], daemon=True).start()
        inside.wait()
        charge(1)
        if os.fork() == 0:
            for tool in tools:
                tool(False)
            charge(1), charge(2)
        else:
            assert os.wait()[1] == 0
            charge(2), charge(3)
    """
    assert output_of(start_script(script)) == "charged 1\ncharged 2\ncharged 3\n"
