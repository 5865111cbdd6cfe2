"""Try now, take out and put back, at one proxy and across a fleet."""

import subprocess

from fleet_parts import until
from operating_parts import PATIENT, configuration, in_background
from sdk_upstream import error, healthy
from undaunted import resilient


def test_a_target_that_is_out_gets_no_call_for_any_model_or_key(serve, primary, fallback):
    proxy = serve(configuration(primary, fallback))
    assert proxy.served_by() == "primary"
    assert "is out of service" in proxy.command("take-out", "openai/primary").stdout
    assert [proxy.served_by(), proxy.served_by(model="new"), proxy.served_by(key="new")] == ["fallback"] * 3
    assert len(primary.requests) == 1
    assert "out of service" in proxy.command("status").stdout
    assert "put it back first" in proxy.command("try-now", "primary").stderr
    assert "is back in service" in proxy.command("put-back", "primary").stdout
    assert [proxy.served_by(), proxy.served_by(model="new")] == ["primary"] * 2
    assert "was not out of service" in proxy.command("put-back", "primary").stdout


def test_with_no_fallback_a_caller_waits_until_the_target_is_put_back(serve, primary):
    proxy = serve(configuration(primary))
    proxy.steer("take_out", "primary")
    call = in_background(proxy.served_by)
    until(lambda: proxy.target()["waiting"] == 1, "the caller to wait")
    assert not primary.requests
    proxy.steer("put_back", "primary")
    assert call.result(60) == "primary"


def test_taking_out_one_model_leaves_its_neighbour_at_the_same_address(serve, primary):
    second = f'"{primary.url}" }}, {{ name = "fallback", model = "small", url = "{primary.url}" }}'
    proxy = serve(configuration(primary).replace(f'"{primary.url}" }}', second))
    assert proxy.steer("take_out", "primary").status == 409
    assert proxy.served_by() == "primary"
    assert proxy.steer("take_out", "primary").status == 200
    assert [proxy.served_by(), proxy.served_by(key="new")] == ["fallback"] * 2
    assert [proxy.target(f"openai/{name}")["state"] for name in ("primary", "fallback")] == ["out", "up"]
    proxy.steer("put_back", "primary")
    assert proxy.served_by() == "primary"


def test_after_a_bill_is_paid_try_now_brings_calls_back(serve, primary, fallback):
    proxy = serve(configuration(primary, fallback))
    primary.script = [error(429, "insufficient_quota")]
    assert [proxy.served_by(), proxy.served_by()] == ["fallback"] * 2
    assert proxy.target()["state"] == "skipped"
    assert proxy.command("try-now", f"{primary.url}/v1").returncode == 0
    assert proxy.served_by() == "primary"


def test_a_mistake_is_named_and_changes_nothing(serve, undaunted, primary, tmp_path):
    proxy = serve(configuration(primary, top='[server]\ntoken_env = "TOKEN"'), TOKEN="open-sesame")
    assert "UNDAUNTED_TOKEN" in proxy.command("take-out", "primary").stderr
    slip = proxy.command("take-out", "primry", UNDAUNTED_TOKEN="open-sesame")
    assert slip.returncode == 1 and "`primry`" in slip.stderr and "openai/primary" in slip.stderr
    assert [proxy.steer("explode", "primary").status, proxy.steer("take_out", "").status] == [400, 404]
    (tmp_path / "ledger.db").touch()
    local = subprocess.run([undaunted, "take-out", primary.url, "--store", "ledger.db"], capture_output=True, text=True)
    assert local.returncode == 1 and "only Redis" in local.stderr
    assert proxy.served_by() == "primary"


def test_an_order_reaches_the_whole_fleet_and_those_who_join_it_later(serve, undaunted, redis, primary, fallback):
    def join():
        return serve(configuration(primary, fallback), "--store", redis.url)

    first, second = join(), join()
    assert first.steer("take_out", "primary").status == 200
    until(lambda: second.target()["state"] == "out", "the second proxy to hear")
    fleet = [first, second, join()]
    assert [proxy.served_by() for proxy in fleet] == ["fallback"] * 3

    subprocess.run([undaunted, "put-back", primary.url, "--store", redis.url], check=True, capture_output=True)
    until(lambda: all(proxy.target()["state"] != "out" for proxy in fleet), "the fleet to hear")
    assert [proxy.served_by() for proxy in fleet] == ["primary"] * 3


def test_try_now_at_one_proxy_releases_a_caller_at_another(serve, redis, primary):
    first, second = (serve(configuration(primary, policy=PATIENT), "--store", redis.url) for _ in range(2))
    primary.otherwise = error(503)
    call = in_background(second.served_by)
    until(lambda: first.target()["state"] == "down" and second.target()["waiting"] == 1, "the gate to open")
    primary.otherwise = healthy
    assert first.steer("try_now", "primary").status == 200
    assert call.result(60) == "primary"


def test_without_its_redis_a_proxy_obeys_and_says_that_the_others_have_not_heard(serve, redis, primary, fallback):
    proxy = serve(configuration(primary, fallback), "--store", redis.url)
    redis.kill()
    order = proxy.command("take-out", "primary")
    assert order.returncode == 1 and "did not reach the fleet" in order.stderr
    assert proxy.served_by() == "fallback"


def test_an_order_reaches_a_python_agent_in_the_fleet(undaunted, redis):
    subprocess.run([undaunted, "take-out", "search", "--store", redis.url], check=True, capture_output=True)
    assert resilient(lambda: "primary", gate="search", fallbacks=[lambda: "fallback"], store=redis.url)() == "fallback"
