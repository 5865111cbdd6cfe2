"""Cancellation, Ctrl-C, forks and exits."""

import asyncio
import gc
import os
import signal
import subprocess
import sys
import threading

import pytest
import undaunted
from faulty_provider import HANG, Answer, Error
from sdk_clients import MESSAGES, Google, OpenAi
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


@on(OpenAi)
def test_closing_a_stream_hangs_up(sdk, target):
    provider = target(Answer("Hello", cut=1, stall=True))
    completions = undaunted.wrap(sdk.client(provider.url)).chat.completions
    stream = sdk.run(completions.create(model="m", messages=MESSAGES, stream=True))
    sdk.run(stream.close())
    sdk.run(asyncio.to_thread(provider.hang_ups.get, timeout=PATIENCE))


@pytest.mark.parametrize("sdk", [(OpenAi, False), (Google, False)], indirect=True)
def test_dropping_a_stream_hangs_up(sdk, target):
    provider = target(Answer("Hello", cut=1, stall=True))
    assert next(filter(None, sdk.pieces(undaunted.wrap(sdk.client(provider.url))))) == "Hel"
    gc.collect()
    provider.hang_ups.get(timeout=PATIENCE)


@needs_posix
@pytest.mark.parametrize("fault", [HANG, Error(429, headers={"retry-after": "100"})], ids=["attempt", "wait"])
def test_ctrl_c_ends_a_call(sdk, target, fault):
    main = threading.main_thread().ident
    provider = target(lambda _: signal.pthread_kill(main, signal.SIGINT) or fault)
    with pytest.raises(KeyboardInterrupt):
        sdk.ask(undaunted.wrap(sdk.client(provider.url)))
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
