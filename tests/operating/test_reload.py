"""`undaunted serve` on SIGHUP."""

import contextlib
import os
import pty
import signal
import subprocess
import threading

import pytest
from fleet_parts import until
from operating_parts import Address, configuration, in_background, shop
from sdk_upstream import healthy, once


def test_a_call_in_progress_finishes_and_its_connection_then_follows_the_new_routes(serve, primary, fallback):
    proxy, released = serve(configuration(primary)), threading.Event()
    primary.script = [once(released, healthy)]
    with contextlib.closing(proxy.connect()) as connection:
        call = in_background(lambda: proxy.chat(connection=connection))
        until(lambda: primary.requests, "the call to arrive")
        proxy.reload(configuration(fallback, primary) + shop(fallback))
        released.set()
        assert call.result(60).status == 200
        assert proxy.chat(connection=connection).status == 200
    assert (len(primary.requests), len(fallback.requests)) == (1, 1)
    assert [gate["name"].split()[0] for gate in proxy.target()["gates"]] == [fallback.url]
    assert proxy.pay("order-1").status == 200
    assert 'undaunted_calls_total{route="openai",outcome="success"} 2' in proxy.request("GET", "/metrics").text


def test_no_call_is_lost_across_many_reloads(serve, primary, fallback):
    proxy, done = serve(configuration(primary)), threading.Event()

    def keep_calling():
        with contextlib.closing(proxy.connect()) as connection:
            return [proxy.chat(connection=connection).status for _ in iter(done.is_set, True)]

    callers = [in_background(keep_calling) for _ in range(4)]
    for upstream in [fallback, primary] * 5:
        proxy.reload(configuration(upstream))
        earlier = len(upstream.requests)
        until(lambda: len(upstream.requests) > earlier, "a call on the new route")  # noqa: B023
    done.set()
    statuses = [status for caller in callers for status in caller.result(60)]
    assert statuses == [200] * (len(primary.requests) + len(fallback.requests))


@pytest.mark.parametrize(
    "fault", ["not toml", "[server]\nreports = 'no/such/folder/reports'", "[server]\ntoken_env = 'UNSET'"]
)
def test_a_bad_configuration_leaves_the_old_one_running(serve, primary, fallback, fault):
    proxy = serve(configuration(primary))
    assert "not reloaded" in proxy.reload(configuration(fallback, top=fault))
    assert proxy.chat().status == 200 and not fallback.requests
    assert "undaunted_last_reload_successful 0" in proxy.request("GET", "/metrics").text
    assert "not reloaded" not in proxy.reload(configuration(fallback))
    assert "undaunted_last_reload_successful 1" in proxy.request("GET", "/metrics").text


def test_a_file_that_has_gone_does_not_bring_back_the_default_routes(serve, primary):
    proxy = serve(configuration(primary))
    assert "undaunted.toml has gone" in proxy.reload(None)
    assert {target["origin"] for target in proxy.get("/status/live")["targets"]} == {primary.url}


def test_orders_and_history_outlive_a_reload_and_a_new_token_applies(serve, primary, fallback):
    proxy = serve(configuration(primary, fallback), TOKEN="open-sesame")
    proxy.chat()
    proxy.steer("take_out", "primary")
    log = proxy.reload(configuration(primary, fallback, top='[server]\ntoken_env = "TOKEN"\nmax_held_mib = 5'))
    assert "`server.max_held_mib` takes a restart" in log
    assert Address(proxy.url).chat().status == 401
    assert proxy.served_by() == "fallback"
    assert sum(bar["answered"] for bar in proxy.target()["timeline"]) == 1


def test_a_proxy_whose_terminal_has_closed_ends(undaunted, primary, tmp_path):
    (tmp_path / "undaunted.toml").write_text(configuration(primary))
    window, terminal = pty.openpty()
    command = [undaunted, "serve", "--listen", "127.0.0.1:0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=terminal) as proxy:
        try:
            proxy.stdout.readline()
            os.close(terminal)
            os.close(window)
            proxy.send_signal(signal.SIGHUP)
            assert proxy.wait(60) == 0
        finally:
            proxy.kill()
