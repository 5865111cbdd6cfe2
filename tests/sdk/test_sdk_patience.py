"""How long each official SDK can be kept waiting, and what becomes of its own timeout and retries.

These tests wait for real timeouts to pass, so each runs all its clients at once, on routes of their own.
"""

import contextlib
import json
import os
import shutil
import subprocess
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
import sdk_upstream as does
from sdk_clients import Chat, Gemini, Messages

HERE = Path(__file__).parent
HELLO = "Hello, wörld"
PATIENT = '[policy]\nmax_delay = "100ms"\ncooldown = "100ms"\n'


def python(sdk, stream=False):
    """With no retries of its own, so that only being kept alive can get it through."""

    def ask(url, timeout):
        return {"text": sdk(url, timeout=timeout, retries=0).ask(stream=stream)}

    ask.dialect = sdk.route
    return ask


def node(name, stream=False, **variables):
    def ask(url, timeout):
        arguments = [name, url, "stream" if stream else "whole", *([str(timeout * 1000)] if timeout else [])]
        command = ["node", HERE / "sdk_clients.mjs", *arguments]
        return json.loads(subprocess.run(command, env={**os.environ, **variables}, stdout=subprocess.PIPE).stdout)

    if not shutil.which("node"):
        pytest.skip("Node.js is not installed")
    assert (HERE.parent / "node_modules").exists(), "run `npm ci --prefix tests --ignore-scripts` first"
    ask.dialect = "openai" if name == "vercel" else name
    return ask


@pytest.fixture
def together(serve, dead_url):
    """Gives each client a primary that behaves as `make()` and a healthy fallback, and returns what each saw."""

    def ask_all(clients, make, timeout=None, top=PATIENT, falls_back=True):
        with contextlib.ExitStack() as stack:
            pairs = [[stack.enter_context(does.Upstream()) for _ in "AB"] for _ in clients]
            for number, (client, (primary, fallback)) in enumerate(zip(clients, pairs, strict=True)):
                primary.otherwise = make()
                targets = ", ".join(f'{{ url = "{it.url}" }}' for it in [primary, fallback][: 1 + falls_back])
                top += f'\n[routes.r{number}]\ndialect = "{client.dialect}"\ntargets = [{targets}]'
            url = serve(dead_url, top=top).url
            pool = stack.enter_context(ThreadPoolExecutor(len(clients)))
            results = [pool.submit(client, f"{url}/r{number}", timeout) for number, client in enumerate(clients)]
            return [
                {**result.result(), "A": len(primary.requests), "B": len(fallback.requests)}
                for result, (primary, fallback) in zip(results, pairs, strict=True)
            ]

    return ask_all


def down_for(seconds):
    """Counted from the first request."""
    ends = []

    def behave(exchange):
        ends.append(time.monotonic() + seconds)
        (does.error(503, "overloaded_error") if time.monotonic() < ends[0] else does.healthy)(exchange)

    return behave


def takes(seconds):
    def behave(exchange):
        time.sleep(seconds)
        does.healthy(exchange)

    return behave


def texts(results):
    return [result.get("error", result["text"]) for result in results]


def test_a_primary_that_hangs_for_the_sdks_timeout_loses_to_the_fallback(together):
    clients = [python(sdk, stream) for sdk in (Chat, Messages, Gemini) for stream in (False, True)]
    clients += [node("anthropic"), node("anthropic", stream=True), node("openai"), node("gemini")]
    test_over = threading.Event()
    results = together(clients, lambda: does.once(test_over, does.dropped), timeout=4)
    test_over.set()
    assert [(result.get("error", result["text"]), result["B"]) for result in results] == [(HELLO, 1)] * len(clients)


@pytest.mark.slow
def test_a_primary_that_is_only_slow_keeps_the_call(together):
    clients = [python(Chat), python(Messages), python(Messages, stream=True), node("anthropic")]
    assert together(clients, lambda: takes(4), timeout=6) == [{"text": HELLO, "A": 1, "B": 0}] * len(clients)


@pytest.mark.slow
def test_an_outage_of_several_timeouts_is_outlasted_by_python_sdks_and_by_streams(together):
    clients = [python(sdk, stream) for sdk in (Chat, Messages, Gemini) for stream in (False, True)]
    clients += [node("anthropic", stream=True)]
    assert texts(together(clients, lambda: down_for(5), timeout=2, falls_back=False)) == [HELLO] * len(clients)


@pytest.mark.slow
def test_a_javascript_sdk_waits_for_a_whole_answer_for_its_timeout_once_for_each_try(together):
    clients = [node("anthropic"), node("openai")]
    assert texts(together(clients, lambda: down_for(3), timeout=2, falls_back=False)) == [HELLO] * 2
    for text in texts(together(clients, lambda: down_for(60), timeout=2, falls_back=False)):
        assert "still waiting" in text


@pytest.mark.slow
def test_nodes_own_limit_on_a_silent_response_ends_no_wait(together):
    clients = [node(name, HEADERS_TIMEOUT_MS="2000") for name in ("vercel", "openai")]
    top = '[server]\nkeep_alive_after = "200ms"'
    assert together(clients, lambda: takes(4), top=top) == [{"text": HELLO, "A": 1, "B": 0}] * 2


def test_the_vercel_sdks_own_retries_do_not_multiply_ours(together):
    top = '[policy]\nmax_retries = 2\ninitial_delay = "1ms"'
    [result] = together([node("vercel")], lambda: does.error(500), top=top, falls_back=False)
    assert "the provider's own words" in result["error"] and result["A"] == 3


@pytest.mark.parametrize("cut", [does.ends_after_first_piece, does.breaks_after_first_piece])
def test_the_vercel_sdks_text_stream_throws_when_cut_after_text(together, cut):
    [result] = together([node("vercel", stream=True)], lambda: cut)
    assert "error" in result and result["A"] == 1
