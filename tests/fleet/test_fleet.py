"""Several proxy processes on one Redis."""

import collections
import contextlib
import itertools
import json
import re
import subprocess
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from fleet_parts import Provider, Redis, failed_requests_in_an_outage, fleet, until

NO_RETRIES = 'max_retries = 0\nfailure_threshold = 3\ncooldown = "1h"'


@pytest.fixture
def provider():
    with Provider() as provider:
        yield provider


@pytest.fixture
def start(undaunted, tmp_path, provider, redis):
    with contextlib.ExitStack() as stack:

        def start(count, policy="", store=redis.url):
            return stack.enter_context(fleet(count, undaunted, tmp_path, provider, store, policy))

        yield start


def open_gate(proxy, provider):
    provider.answer(503)
    assert [proxy.chat() for _ in range(3)] == [503] * 3


@pytest.mark.slow
def test_four_proxies_waste_about_as_few_requests_as_one_and_share_one_probe(start, provider, tmp_path):
    policy = 'cooldown = "1s"'
    alone = failed_requests_in_an_outage(start(1, policy, tmp_path / "ledger.db"), provider, callers=40, probes=4)
    shared = failed_requests_in_an_outage(start(4, policy), provider, callers=40, probes=4)
    assert len(shared) <= 1.5 * len(alone)
    assert all(later - earlier > 0.9 for earlier, later in itertools.pairwise(shared[-3:]))


@pytest.mark.parametrize("refused", [[0, 0, 0], [0, 1, 2]], ids=["in one proxy", "one in each of three"])
def test_a_run_of_hints_holds_a_proxy_that_has_never_called_the_target(start, provider, refused):
    *others, last = start(4, "max_retries = 0")
    provider.answer(429, {"retry-after": 5})
    assert [others[index].chat() for index in refused] == [429] * 3
    provider.answer(200)
    until(lambda: last.gate()["paused_for_ms"], "the pause to spread")
    assert last.chat() == 200
    assert provider.times(200)[0] - provider.times(429)[0] >= 4.99


def test_one_hint_holds_no_other_proxy(start, provider, redis):
    first, second = start(2, 'max_retries = 0\nmax_wait = "1s"')
    provider.answer(429, {"retry-after": 300})
    assert first.chat() == 429
    until(lambda: "gate:" in redis.ask("keys", "*"), "the refusal to be told")
    provider.answer(200)
    assert [second.chat(), first.chat()] == [200, 200]


def test_a_record_that_an_earlier_version_wrote_is_obeyed(start, provider, redis):
    [proxy] = start(1, "max_retries = 0")
    assert proxy.chat() == 200
    name, now = proxy.gate()["name"], int(time.time() * 1000)
    record = {"era": 0, "open": False, "next_probe": 0, "skipped": 0, "answered": True, "runs": {}}
    record |= {"limited_at": now, "limited_by": "earlier", "resume": now + 300_000}
    redis.ask("set", f"undaunted:{{gates}}:1:gate:{name}", json.dumps(record))
    redis.ask("publish", "undaunted:gates:1", f"earlier {name}")
    until(lambda: proxy.gate()["paused_for_ms"], "the pause to be heard of")


@pytest.mark.slow
def test_proxies_that_share_a_limit_all_keep_to_it(start, provider):
    proxies, lock, full_at = start(3), threading.Lock(), 0

    def twenty_a_second(_):
        nonlocal full_at
        with lock:
            if full_at - time.monotonic() > 0.25:
                return 429, {}
            full_at = max(full_at, time.monotonic()) + 0.05
            return 200, {}

    provider.behave = twenty_a_second
    with ThreadPoolExecutor(30) as pool:
        assert set(pool.map(lambda proxy: proxy.chat(), proxies * 80)) == {200}
    assert all(proxy.gate()["pace"] for proxy in proxies)
    assert len(provider.times(429)) < 150


def test_a_proxy_that_starts_during_an_outage_sends_nothing(start, provider):
    first, second = start(2, NO_RETRIES)
    open_gate(first, provider)
    until(lambda: second.gate()["circuit"] == "open", "the gate to be shared")
    [late] = start(1, NO_RETRIES)
    until(lambda: late.gate()["circuit"] == "open", "the newcomer to catch up")
    assert (late.chat(), len(provider.log)) == (503, 3)


def test_scattered_failures_do_not_add_up_to_an_outage(start, provider):
    proxies = start(4, NO_RETRIES)
    for proxy in proxies * 5:
        for status in (503, 200):
            provider.answer(status)
            assert proxy.chat() == status
    assert len(provider.log) == 40


def test_healthy_calls_do_not_reach_redis(start, redis):
    [proxy] = start(1)
    until(lambda: "zrange" in redis.ask("info", "commandstats"), "the first exchange")
    redis.ask("config", "resetstat")
    assert [proxy.chat() for _ in range(100)] == [200] * 100
    assert set(re.findall(r"cmdstat_(\w+)", redis.ask("info", "commandstats"))) <= {"config", "ping"}


def test_gates_carry_on_without_redis_and_rejoin_it(start, provider, redis):
    first, second = start(2, NO_RETRIES)
    redis.kill()
    open_gate(first, provider)
    assert (first.gate()["circuit"], second.gate()["circuit"]) == ("open", "closed")
    assert redis.start()
    until(lambda: second.gate()["circuit"] == "open", "the proxies to rejoin")


def test_callers_parked_by_the_fleet_still_finish_when_redis_is_lost(start, provider, redis):
    first, second = start(2, 'max_retries = 2\ninitial_delay = "1ms"\nfailure_threshold = 3')
    provider.answer(503)
    assert first.chat() == 503
    until(lambda: second.gate()["circuit"] == "open", "the gate to be shared")
    redis.kill()
    provider.answer(200)
    assert second.chat() == 200


def test_killing_redis_and_a_proxy_fails_no_safe_call_and_repeats_no_write(start, provider, redis):
    doomed, *survivors = start(3, 'initial_delay = "10ms"')
    charges, turns, killed = collections.Counter(), itertools.count(), threading.Event()

    def behave(exchange):
        if key := exchange.headers["idempotency-key"]:
            charges[key] += 1
            if key.startswith("in flight"):
                assert killed.wait(60)
            return 200, {}
        return (503 if next(turns) % 5 == 0 else 200), {}

    provider.behave = behave
    stop, statuses = threading.Event(), []

    def keep_calling(proxy):
        while not stop.is_set() and len(statuses) < 100_000:
            statuses.append(proxy.chat())
            time.sleep(0.005)

    with ThreadPoolExecutor(8) as pool:
        try:
            callers = [pool.submit(keep_calling, proxy) for proxy in survivors * 2]
            assert doomed.pay("done") == 200
            pool.submit(doomed.pay, "in flight on the doomed proxy")
            surviving_write = pool.submit(survivors[0].pay, "in flight on a survivor")
            until(lambda: len(charges) == 3 and len(statuses) > 20, "traffic")
            redis.kill()
            doomed.kill()
            killed.set()
            assert surviving_write.result() == 200
            assert [survivors[1].pay(key) for key in [*charges, "new"]] == [503] * 4
            before = len(statuses)
            until(lambda: len(statuses) > before + 20, "traffic without Redis")
            assert redis.start()
            keys = ["done", "in flight on the doomed proxy", "new"]
            assert [survivors[1].pay(key) for key in keys] == [200, 409, 200]
            assert survivors[1].pay("in flight on a survivor") in (200, 409)
        finally:
            stop.set()
    assert [caller.result() for caller in callers] == [None] * 4
    assert set(statuses) == {200}
    assert list(charges.values()) == [1] * 4


@pytest.mark.parametrize("source", ["store", "proxy"])
def test_status_shows_gates_and_unknown_writes(undaunted, start, provider, redis, source):
    proxy, other = start(2, NO_RETRIES)
    open_gate(proxy, provider)
    until(lambda: other.gate()["circuit"] == "open", "the gate to be shared")
    assert proxy.pay("order-7") == 503
    command = [undaunted, "status", f"--{source}", redis.url if source == "store" else proxy.url]

    text = subprocess.check_output(command, text=True)
    assert re.search(rf"^open +.*{provider.server_port}", text, re.MULTILINE), text
    assert "order-7" in text and f"--store {redis.url}/0 --not-happened" in text and "dummy" not in text
    status = json.loads(subprocess.check_output([*command, "--json"]))
    assert [write["key"] for write in status["unknown_writes"]] == ["order-7"]

    redis.kill()
    assert subprocess.run(command, capture_output=True).returncode == 1


@pytest.mark.parametrize(
    ("url", "cause"), [("127.0.0.1:1", "must begin with http://"), ("http://127.0.0.1:1", "cannot connect")]
)
def test_status_says_once_why_a_proxy_cannot_be_asked(undaunted, url, cause):
    result = subprocess.run([undaunted, "status", "--proxy", url], capture_output=True, text=True)
    assert (result.returncode, result.stderr.count(cause)) == (1, 1), result.stderr


def test_gates_and_the_ledger_are_shared_over_tls(start, provider, certificate, tmp_path_factory, monkeypatch):
    monkeypatch.setenv("SSL_CERT_FILE", certificate[1])
    monkeypatch.delenv("SSL_CERT_DIR", raising=False)
    with Redis(tmp_path_factory.mktemp("redis"), certificate) as secure:
        first, second = start(2, NO_RETRIES, secure.url)
        assert (first.pay("order-7"), second.pay("order-7"), len(provider.log)) == (200, 200, 1)
        open_gate(first, provider)
        until(lambda: any(gate["circuit"] == "open" for gate in second.gates()), "the gate to be shared")
