"""What the status page is served and told. `browser_suite.py` looks at it in a browser."""

import json
import re
import subprocess
import sys
from pathlib import Path

import pytest
from fleet_parts import until
from operating_parts import PATIENT, Address, configuration, in_background, shop
from sdk_upstream import dropped, error, healthy

GUARDED = '[server]\ntoken_env = "TOKEN"'
ORDER = {"order": "take_out", "target": "primary"}


def test_the_page_is_one_document_that_may_ask_only_its_proxy(serve, primary):
    page = serve(configuration(primary)).request("GET", "/")
    assert (page.status, page.getheader("content-type")) == (200, "text/html; charset=utf-8")
    assert all(link.startswith("data:") for link in re.findall(r'(?:src|href)="([^"]*)"', page.text))
    assert {"default-src 'none'", "connect-src 'self'", "frame-ancestors 'none'"} <= set(
        page.getheader("content-security-policy").split("; ")
    )


def test_an_outage_shows_while_its_calls_are_still_waiting(serve, primary):
    proxy = serve(configuration(primary, policy=PATIENT))
    assert proxy.target()["state"] == "idle"
    primary.otherwise = error(503)
    call = in_background(proxy.chat)
    until(lambda: (proxy.target()["state"], proxy.target()["waiting"]) == ("down", 1), "the gate to open")
    target = proxy.target()
    assert (target["last_failure"]["kind"], sum(bar["failed"] for bar in target["timeline"])) == ("overloaded", 2)

    primary.otherwise = healthy
    assert proxy.steer("try_now", "openai/primary").status == 200
    assert call.result(60).status == 200
    live = proxy.get("/status/live")
    [troubled] = live["calls"]
    assert [bool(attempt["failure"]) for attempt in troubled["attempts"]] == [True, True, False]
    assert [live["totals"][name] for name in ("calls", "recovered", "retries")] == [1, 1, 2]
    target = proxy.target()
    assert [sum(bar[name] for bar in target["timeline"]) for name in ("answered", "failed")] == [1, 2]
    assert target["state"] == "up" and "down" in [bar["state"] for bar in target["timeline"]]


def test_only_the_latest_troubled_calls_are_kept(serve, primary):
    proxy = serve(configuration(primary))
    proxy.chat()
    primary.otherwise = error(400, "invalid_request_error")
    for number in range(60):
        proxy.chat(model=f"{number}{'m' * 5000}", key="sk-secret")
    live = proxy.get("/status/live")
    assert [call["id"] for call in live["calls"]] == list(range(60, 10, -1))
    assert len(live["calls"][0]["model"]) == 200 and "sk-secret" not in json.dumps(live)
    assert [call["id"] for call in proxy.get("/status/live?after=58")["calls"]] == [60, 59]


def test_a_caller_at_two_gates_is_one_caller_and_a_fallback_that_is_not_needed_is_no_alarm(serve, primary, fallback):
    proxy = serve(configuration(primary, fallback, policy=PATIENT))
    primary.otherwise = fallback.otherwise = error(503)
    call = in_background(proxy.served_by)
    until(lambda: {proxy.target(f"openai/{it}")["state"] for it in ("primary", "fallback")} == {"down"}, "both to fail")
    until(lambda: proxy.get("/status/live")["waiting"] == 1, "the caller to wait")
    primary.otherwise = healthy
    proxy.steer("try_now", "primary")
    assert (call.result(60), proxy.get("/status/live")["waiting"]) == ("primary", 0)
    proxy.steer("try_now", "fallback")
    assert proxy.target("openai/fallback")["state"] == "unchecked"


def test_calls_that_go_straight_to_the_fallback_share_a_row(serve, primary, fallback):
    proxy = serve(configuration(primary, fallback))
    primary.script = [error(429, "insufficient_quota")]
    assert [proxy.served_by() for _ in range(5)] == ["fallback"] * 5
    assert [(call["times"], len(call["attempts"])) for call in proxy.get("/status/live")["calls"]] == [(4, 1), (1, 2)]


def test_a_write_is_settled_once(serve, primary):
    proxy = serve(configuration(primary) + shop(primary))
    primary.script = [dropped]
    proxy.pay("order-1", euros=5)
    [write] = proxy.get("/status/writes")["writes"]
    findings = [{"id": write["id"], "happened": happened} for happened in (False, True)]
    assert [proxy.request("POST", "/status/resolve", finding).status for finding in findings] == [200, 409]
    assert proxy.get("/status/writes")["total"] == 0
    assert (proxy.pay("order-1", euros=5).status, len(primary.requests)) == (200, 2)


def test_without_the_token_the_page_comes_but_nothing_can_be_read_or_done(serve, primary):
    proxy = serve(configuration(primary, top=GUARDED), TOKEN="open-sesame")
    for stranger in (Address(proxy.url), Address(proxy.url, "wrong")):
        page = stranger.request("GET", "/")
        assert page.status == 401 and "needs its token" in page.text and primary.url not in page.text
        assert [stranger.request("GET", f"/status/{path}").status for path in ("live", "writes")] == [401, 401]
        assert [stranger.request("POST", f"/status/{path}", ORDER).status for path in ("steer", "resolve")] == [
            401,
            401,
        ]
    assert proxy.target()["state"] == "idle"
    # The page's own origin, under a name that the proxy cannot know.
    own = {"host": "agents.test:8642", "origin": "http://agents.test:8642"}
    assert proxy.steer("take_out", "primary", headers=own).status == 200


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({"origin": "https://other.test"}, 403),
        ({"origin": "null"}, 403),
        ({"sec-fetch-site": "cross-site", "sec-fetch-dest": "document"}, 403),
        ({"host": "rebound.test", "origin": "http://rebound.test"}, 403),
        ({"origin": "http://localhost:3000", "content-type": "text/plain"}, 415),
    ],
)
def test_another_site_cannot_give_an_order(serve, primary, headers, status):
    proxy = serve(configuration(primary))
    assert [proxy.request("POST", f"/status/{it}", ORDER, headers).status for it in ("steer", "resolve")] == [
        status
    ] * 2
    assert proxy.target()["state"] == "idle"


def test_a_link_from_another_site_opens_the_page(serve, primary):
    proxy, link = serve(configuration(primary)), {"sec-fetch-site": "cross-site", "sec-fetch-dest": "document"}
    assert [proxy.request("GET", path, headers=link).status for path in ("/", "/status/live")] == [200, 403]


def test_every_metric_that_an_alert_uses_is_served(serve, primary):
    proxy = serve(configuration(primary) + shop(primary))
    primary.script = [dropped]
    proxy.pay("order-1")
    proxy.request("GET", "/nowhere")
    proxy.steer("take_out", "openai/primary")
    served = proxy.request("GET", "/metrics").text.splitlines()
    alerts = (Path(__file__).parents[2] / "deploy/alerts.yml").read_text()
    assert set(re.findall(r"undaunted_\w+", alerts)) <= {re.match(r"\w*", line)[0] for line in served}
    assert 'undaunted_target_state{route="openai",target="primary",state="out"} 1' in served
    assert "undaunted_unknown_writes 1" in served


def test_run_prints_the_address_of_a_page_that_shows_its_agent(undaunted, primary, tmp_path):
    (tmp_path / "undaunted.toml").write_text(configuration(primary))
    agent = "import os, urllib.request as it; it.urlopen(os.environ['OPENAI_BASE_URL'] + '/chat/completions', b'{}')"
    agent += "; print(); input()"
    command = [undaunted, "run", "--ui", "--quiet", "--", sys.executable, "-u", "-c", agent]
    pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
    with subprocess.Popen(command, text=True, **pipes) as run:
        page = Address(re.search(r"http://\S+", run.stderr.readline())[0])
        run.stdout.readline()
        assert page.request("GET", "/").status == 200
        assert page.get("/status/live")["totals"]["calls"] == 1
        run.communicate("\n")
    assert run.returncode == 0


def test_the_demo_has_a_page_and_no_route_to_a_real_provider(undaunted):
    with subprocess.Popen([undaunted, "demo", "--ui"], stdout=subprocess.PIPE, text=True) as demo:
        try:
            page = Address(demo.stdout.readline().split()[-1])
            until(lambda: page.get("/status/live")["totals"]["calls"] > 0, "a call")
            assert all(it["origin"].startswith("http://127.0.0.1:") for it in page.get("/status/live")["targets"])
        finally:
            demo.terminate()
    assert demo.returncode == 0
