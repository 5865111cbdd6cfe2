"""Writes that outlive their caller, their process or an interrupt."""

import asyncio
import json
import signal
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from py_support import output_of, start_python, start_script
from undaunted import OutcomeUnknown, resilient


class SlowCharge:
    def __init__(self):
        self.effects = 0
        self.started, self.release = threading.Event(), threading.Event()

    def blocking(self):
        self.effects += 1
        self.started.set()
        self.release.wait()
        return "paid"

    async def awaiting(self):
        await asyncio.to_thread(self.blocking)
        return "paid"


@pytest.fixture
def charge():
    charge = SlowCharge()
    yield charge
    charge.release.set()


async def test_a_cancelled_write_frees_its_caller_and_a_repeat_gets_its_result(charge):
    call = resilient(charge.awaiting, write=True)
    task = asyncio.create_task(call())
    await asyncio.to_thread(charge.started.wait)
    task.cancel()
    await asyncio.wait([task])
    assert task.cancelled()
    charge.release.set()
    assert (await call(), charge.effects) == ("paid", 1)


async def test_a_timed_out_async_write_finishes_for_its_repeat(charge):
    with pytest.raises(OutcomeUnknown) as raised:
        await resilient(charge.awaiting, write=True, timeout=0.01)()
    assert isinstance(raised.value.__cause__, TimeoutError)
    repeat = asyncio.create_task(resilient(charge.awaiting, write=True)())
    charge.release.set()
    assert (await repeat, charge.effects) == ("paid", 1)


def test_a_timed_out_sync_write_finishes_for_its_repeat(charge):
    with pytest.raises(OutcomeUnknown):
        resilient(charge.blocking, write=True, timeout=0.01)()
    charge.release.set()
    assert (resilient(charge.blocking, write=True)(), charge.effects) == ("paid", 1)


async def test_verify_cannot_clear_a_write_that_is_still_running(charge):
    with pytest.raises(OutcomeUnknown):
        await resilient(charge.awaiting, timeout=0.01, verify=lambda: False)()
    await asyncio.to_thread(charge.started.wait)
    assert charge.effects == 1
    charge.release.set()


async def test_tasks_with_one_key_share_one_run(charge):
    call = resilient(charge.awaiting, key="k")
    calls = asyncio.gather(*(call() for _ in range(10)))
    await asyncio.to_thread(charge.started.wait)
    charge.release.set()
    assert (await calls, charge.effects) == (["paid"] * 10, 1)


def test_threads_with_one_key_share_one_run(charge):
    call = resilient(charge.blocking, key="k")
    with ThreadPoolExecutor(10) as pool:
        results = pool.map(lambda _: call(), range(10))
        charge.started.wait()
        charge.release.set()
        assert (list(results), charge.effects) == (["paid"] * 10, 1)


@pytest.mark.filterwarnings("ignore:`key` is not among")
@pytest.mark.parametrize("key", [None, "k"])
def test_a_write_that_asks_for_approval_runs_to_its_end_on_resume(caller, key):
    from langgraph.checkpoint.memory import InMemorySaver
    from langgraph.graph import START, StateGraph
    from langgraph.types import Command, interrupt

    effects = []

    def pay(state):
        effects.append(interrupt("pay?"))
        return {"paid": True}

    builder = StateGraph(dict).add_node("pay", resilient(caller.shaped(pay), write=True, key=key))
    graph = builder.add_edge(START, "pay").compile(checkpointer=InMemorySaver())
    config = {"configurable": {"thread_id": "1"}}

    def invoke(value):
        return asyncio.run(graph.ainvoke(value, config)) if caller.is_async else graph.invoke(value, config)

    assert "__interrupt__" in invoke({"paid": False})
    assert (invoke(Command(resume="yes")), effects) == ({"paid": True}, ["yes"])


CHARGE = """
    import os, sys, undaunted

    @undaunted.resilient(key="order-{order}", store=sys.argv[1], on_failure=lambda error: type(error).__name__)
    def charge(order):
        print("charged", flush=True)
        if sys.argv[2] == "crash":
            os.kill(os.getpid(), 9)
        return {"order": order}

    print(charge(42))
"""


def test_a_write_cut_off_by_a_kill_is_unknown_until_a_person_resolves_it(tmp_path):
    store = tmp_path / "ledger.db"
    killed = start_script(CHARGE, store, "crash")
    assert (killed.communicate()[0], killed.returncode) == ("charged\n", -signal.SIGKILL)
    assert output_of(start_script(CHARGE, store, "live")) == "OutcomeUnknown\n"

    [write] = json.loads(output_of(start_python("-m", "undaunted", "pending", "--json", "--store", store)))
    output_of(start_python("-m", "undaunted", "resolve", write["id"], "--not-happened", "--store", store))
    assert output_of(start_script(CHARGE, store, "live")) == "charged\n{'order': 42}\n"
