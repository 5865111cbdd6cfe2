"""Cancellation, Ctrl-C, forks and exits."""

import asyncio
import gc
import os
import signal
import subprocess
import sys
import threading
import time
import weakref
from functools import partial

import httpx2
import pytest
import undaunted
from faulty_provider import HANG, Answer, Error
from wrap_clients import MESSAGES, Google, OpenAi
from wrap_fixtures import PATIENCE, QUICK, on

only_async = pytest.mark.parametrize("sdk", [(OpenAi, True)], indirect=True)
needs_posix = pytest.mark.skipif(os.name != "posix", reason="it signals or forks")


@only_async
def test_the_loop_runs_during_a_call_and_cancelling_hangs_up(sdk, target):
    provider, reports = target(Error(503), HANG), []
    client = undaunted.wrap(sdk.client(provider.url), on_report=reports.append, **QUICK)

    async def leave():
        call = asyncio.create_task(client.chat.completions.create(model="m", messages=MESSAGES))
        await asyncio.to_thread(provider.silences.get, timeout=PATIENCE)
        call.cancel()
        await asyncio.wait([call])
        await asyncio.to_thread(provider.hang_ups.get, timeout=PATIENCE)
        return call.cancelled()

    assert sdk.run(leave())
    assert [report.outcome for report in reports] == ["cancelled"]


@pytest.mark.slow
@only_async
def test_an_answer_that_comes_while_the_loop_is_blocked_is_not_a_timeout(sdk, target):
    is_asked, is_blocked = threading.Event(), threading.Event()
    provider = target(lambda _: is_asked.set() or (is_blocked.wait(PATIENCE) and Answer("Hello")))
    client = undaunted.wrap(sdk.client(provider.url), max_retries=0)

    async def block():
        call = asyncio.create_task(client.chat.completions.create(model="m", messages=MESSAGES, timeout=3))
        await asyncio.to_thread(is_asked.wait, PATIENCE)
        is_blocked.set()
        time.sleep(3.2)
        return await call

    assert sdk.run(block()).choices[0].message.content == "Hello"


@pytest.mark.slow
@on(OpenAi)
def test_a_finished_call_is_not_kept_by_later_ones(sdk, target):
    requests = []

    class Signer(httpx2.Auth):
        def auth_flow(self, request):
            requests.append(weakref.ref(request))
            yield request

    client = undaunted.wrap(sdk.client(target(Answer("Hello")).url, auth=Signer()))
    assert [sdk.ask(client) for _ in range(4)] == ["Hello"] * 4
    gc.collect()
    assert requests[0]() is None


@on(OpenAi)
def test_closing_a_stream_hangs_up(sdk, target):
    provider = target(Answer("Hello", cut=1, stall=True))
    completions = undaunted.wrap(sdk.client(provider.url)).chat.completions
    stream = sdk.run(completions.create(model="m", messages=MESSAGES, stream=True))
    sdk.run(stream.close())
    sdk.run(asyncio.to_thread(provider.hang_ups.get, timeout=PATIENCE))


@pytest.mark.slow
@pytest.mark.parametrize("sdk", [(OpenAi, False), (Google, False)], indirect=True)
def test_dropping_a_stream_hangs_up(sdk, target):
    provider = target(Answer("Hello", cut=1, stall=True))
    assert next(filter(None, sdk.pieces(undaunted.wrap(sdk.client(provider.url))))) == "Hel"
    gc.collect()
    provider.hang_ups.get(timeout=PATIENCE)


@needs_posix
@pytest.mark.parametrize("fault", [HANG, Error(429, headers={"retry-after": "100"})], ids=["attempt", "wait"])
def test_ctrl_c_ends_a_call(sdk, target, fault, request):
    main = threading.main_thread().ident
    provider = target(Answer("Hello"), lambda _: signal.pthread_kill(main, signal.SIGINT) or fault)
    client = undaunted.wrap(sdk.client(provider.url))
    # The first call leaves a connection, which the second takes from the pool.
    sdk.ask(client)
    # A shell ignores Ctrl-C for what it starts in the background, and Python then does too.
    request.addfinalizer(
        partial(signal.signal, signal.SIGINT, signal.signal(signal.SIGINT, signal.default_int_handler))
    )
    with pytest.raises(KeyboardInterrupt):
        sdk.ask(client)
    assert undaunted.last_report().outcome == "cancelled"
    if fault is HANG:
        provider.hang_ups.get(timeout=PATIENCE)


PROGRAM = """
import os, sys, threading, openai, undaunted

answers, stalls = (undaunted.wrap(openai.OpenAI(base_url=url, api_key="k"), max_delay=0.01) for url in sys.argv[1:])
question = {"model": "m", "messages": []}
ask = lambda: print(answers.chat.completions.create(**question).choices[0].message.content, flush=True)
ask()
unfinished = stalls.chat.completions.create(**question, stream=True)
if os.fork() == 0:
    ask()
    unfinished.close()
    sys.exit(7)
print(os.waitstatus_to_exitcode(os.wait()[1]), flush=True)
ask()
"""


@needs_posix
def test_a_client_works_on_both_sides_of_a_fork_and_an_open_stream_keeps_neither_alive(provider, target):
    answers = provider(Answer("parent"), Error(503), Answer("child"), Error(503), Answer("parent"))
    command = [sys.executable, "-W", "ignore", "-c", PROGRAM, answers.url, target(Answer("Hi", cut=1, stall=True)).url]
    finished = subprocess.run(command, capture_output=True, text=True, timeout=4 * PATIENCE)
    assert (finished.returncode, finished.stdout.split(), finished.stderr) == (
        0,
        ["parent", "child", "7", "parent"],
        "",
    )
