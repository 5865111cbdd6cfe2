"""An agent finishes, with the right answers, whatever happens to its model server.

`scripts/test-real` runs this file. Its name keeps it out of the ordinary test run, which has no model.
"""

import time
from contextlib import ExitStack

import pytest
from real_processes import Agent, ModelServer

pytestmark = pytest.mark.timeout(600)

# The SDK's own retries, and those that a mistyped address gets, are spent well within this many seconds.
OUTAGE = 20


@pytest.fixture
def cleanup():
    with ExitStack() as stack:
        yield stack


@pytest.fixture
def new_server(tmp_path, cleanup):
    def make(name):
        server = ModelServer(tmp_path / f"{name}.log")
        cleanup.callback(server.kill)
        return server

    return make


@pytest.fixture
def server(new_server):
    return new_server("primary")


@pytest.fixture
def start_agent(undaunted, server, tmp_path, cleanup):
    def start(*, route="", fallback=None, bare=False, **options):
        targets = ", ".join(f'{{ url = "{target.url}" }}' for target in (server, fallback) if target)
        (tmp_path / "undaunted.toml").write_text(f"[routes.openai]\ntargets = [{targets}]\n{route}\n")
        agent = Agent(None if bare else undaunted, tmp_path, server.url, **options)
        cleanup.callback(agent.stop)
        return agent

    return start


def failures(report):
    return [attempt["failure"] for attempt in report["attempts"] if attempt["failure"]]


def test_without_undaunted_a_kill_ends_the_agent(server, start_agent):
    server.start()
    agent = start_agent(bare=True)
    agent.begin_step()
    server.wait_for_request(1)
    server.kill()
    assert agent.process.wait() == 1
    assert "APIConnectionError" in agent.log.read_text()


@pytest.mark.parametrize("mode", ["plain", "stream"])
def test_a_healthy_server_gets_one_request_for_each_step(server, start_agent, mode):
    server.start()
    assert [len(report["attempts"]) for report in start_agent(mode=mode).finish()] == [1, 1, 1]


def test_a_server_that_is_loading_is_waited_for(server, start_agent):
    server.start_loading()
    agent = start_agent()
    agent.begin_step()
    agent.wait_for_log("waiting")
    time.sleep(OUTAGE)
    server.kill()
    server.start()
    assert failures(agent.finish()[0])[0]["status"] == 503


@pytest.mark.parametrize(("call", "mode"), [(1, "plain"), (1, "stream"), (2, "plain")])
def test_a_server_that_is_killed_during_a_call_is_waited_for(server, start_agent, call, mode):
    server.start()
    agent = start_agent(mode=mode, route='hold = "everything"')
    for _ in range(call - 1):
        agent.step()
    agent.begin_step()
    server.wait_for_request(call)
    server.kill()
    time.sleep(OUTAGE)
    server.start()
    reports = agent.finish()
    assert len(reports) == 3, "the SDK had to send a call again"
    assert failures(reports[call - 1])[0]["kind"] == "network"


def test_a_frozen_server_is_timed_out_and_asked_again(server, start_agent):
    server.start()
    agent = start_agent(flags=["--timeout", "20s"])
    agent.step()
    server.freeze()
    agent.begin_step()
    agent.wait_for_log("timeout")
    server.thaw()
    assert "timeout" in [failure["kind"] for failure in failures(agent.finish()[1])]


@pytest.mark.parametrize("mode", ["plain", "stream"])
def test_with_no_timeout_set_a_server_that_stays_frozen_loses_to_the_fallback(server, new_server, start_agent, mode):
    fallback = new_server("fallback")
    server.start()
    fallback.start()
    agent = start_agent(mode=mode, fallback=fallback)
    agent.step()
    server.freeze()
    first, *rest = agent.finish()
    assert len(rest) == 2, "the SDK had to send a call again"
    assert first["target"] not in [report["target"] for report in rest]


def test_a_history_that_overflows_the_context_is_compacted(server, start_agent):
    server.start(context=512)
    reports = start_agent(steps=8, route='on_overflow = "compact"').finish()
    assert not reports[0].get("compacted") and reports[-1]["compacted"]
    assert "context_too_long" in [failure["kind"] for report in reports for failure in failures(report)]
