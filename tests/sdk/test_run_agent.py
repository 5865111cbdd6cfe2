"""What `undaunted run` does for an agent, and says about it."""

import json
import shutil
import subprocess
import sys

import sdk_clients
import sdk_upstream as does

# Each argument is a variable that holds a base URL to call. It prints the status of each call.
CALLER = """
import http.client, os, sys
for variable in sys.argv[1:]:
    connection = http.client.HTTPConnection(os.environ[variable].removeprefix("http://"))
    connection.request("POST", "/chat/completions", '{"model": "m"}', {"authorization": "Bearer key-for-" + variable})
    response = connection.getresponse()
    response.read()
    print(response.status)
"""


def test_an_unchanged_agent_on_every_sdk_gets_through_faults_and_is_summed_up(run, configure, primary, tmp_path):
    configure((primary.url, "prices = { input = 1000, output = 2000 }"))
    faults = [does.error(503), does.error_after_opening, does.rate_limited(1), does.dropped, does.error(529)]
    primary.script = [behaviour for fault in faults for behaviour in (fault, does.healthy)]
    result = run(shutil.copy(sdk_clients.__file__, tmp_path), flags=["--reports", "calls.jsonl"])

    assert [json.loads(line) for line in result.stdout.splitlines()] == ["Hello, wörld"] * 8, result.stderr
    summary = result.stderr.splitlines()[-1]
    assert summary.startswith("undaunted: 8 calls, 5 recovered, 0 failed; waited ")
    assert summary.endswith("; 144 tokens (88 in, 56 out); cost 0.2000")
    reports = (tmp_path / "calls.jsonl").read_text()
    assert len(reports.splitlines()) == 8
    assert sdk_clients.KEY not in reports + result.stderr
    assert sdk_clients.PROMPT not in reports + result.stderr


def test_chaos_fails_calls_without_reaching_the_provider_and_the_summary_counts_them(run, primary):
    result = run("-c", CALLER, "OPENAI_BASE_URL", flags=["--chaos", "503=1", "--chaos-seed", "9"])
    assert (result.stdout, primary.requests) == ("503\n", [])
    assert "--chaos 503=1 --chaos-seed 9" in result.stderr
    assert "1 call, 0 recovered, 1 failed" in result.stderr


def test_a_stream_that_broke_too_late_to_retry_gets_a_hint(run, primary):
    primary.script = [does.ends_after_first_piece]
    streaming = CALLER.replace('{"model": "m"}', '{"model": "m", "stream": true}')
    hint, summary = run("-c", streaming, "OPENAI_BASE_URL").stderr.splitlines()[-2:]
    assert 'hold = "everything"' in hint
    assert "1 call, 0 recovered, 1 failed" in summary


def test_an_ordinary_api_keeps_the_paths_that_the_proxy_answers_elsewhere(run, configure, dead_url):
    configure(dead_url, top=f'[routes.shop]\ndialect = "http"\ntargets = [{{ url = "{dead_url}" }}]\n')
    asking = CALLER.replace('"POST", "/chat/completions"', '"GET", "/status"')
    assert run("-c", asking, "UNDAUNTED_SHOP_URL", "OPENAI_BASE_URL").stdout == "502\n200\n"


def test_quiet_leaves_standard_error_to_the_agent(run, primary):
    primary.otherwise = does.error(503)
    result = run("-c", CALLER, "OPENAI_BASE_URL", flags=["--quiet"])
    assert (result.stdout, result.stderr) == ("503\n", "")


def test_a_long_wait_gets_a_notice_and_ends_with_the_agent(undaunted, configure, primary):
    configure(primary.url)
    primary.script = [does.rate_limited(100_000)]
    command = [undaunted, "run", "--", sys.executable, "-c", CALLER, "OPENAI_BASE_URL"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        notice = process.stderr.readline()
        process.terminate()
        rest = process.stderr.read()
    assert notice.startswith("undaunted: openai: waiting to retry after rate_limited")
    assert "1 call, 0 recovered, 0 failed, 1 cancelled" in rest
    assert len(primary.requests) == 1


def test_two_variables_set_to_different_hosts_each_keep_their_own(run, primary, fallback):
    with does.Upstream() as other:
        variables = {"OPENAI_BASE_URL": f"{fallback.url}/v1/", "OPENAI_API_BASE": f"{other.url}/api"}
        result = run("-c", CALLER, *variables, **variables)
    assert "2 calls" in result.stderr
    [first], [second] = fallback.requests, other.requests
    assert (first.path, first.headers["authorization"]) == ("/v1/chat/completions", "Bearer key-for-OPENAI_BASE_URL")
    assert (second.path, second.headers["authorization"]) == ("/api/chat/completions", "Bearer key-for-OPENAI_API_BASE")
    assert primary.requests == []


def test_a_variables_upstream_gets_the_routes_fallbacks_but_keys_stay_with_their_hosts(
    run, configure, primary, fallback
):
    configure((primary.url, 'api_key_env = "ROUTE_KEY", model = "route-model"'), fallback.url)
    with does.Upstream() as own:
        own.otherwise = does.error(503)
        result = run("-c", CALLER, "OPENAI_BASE_URL", OPENAI_BASE_URL=own.url, ROUTE_KEY="sk-route")
    assert result.stdout == "200\n"
    assert [(request.holds("key-for-"), request.holds("route")) for request in own.requests] == [(True, False)] * 3
    assert [request.headers["authorization"] for request in fallback.requests] == [None]
    assert primary.requests == []


def test_a_variable_that_names_the_configured_primary_gets_the_route_as_configured(run, configure, primary):
    configure((f"{primary.url}/v1", 'model = "route-model"'))
    run("-c", CALLER, "OPENAI_API_BASE", OPENAI_API_BASE=f"{primary.url}/v1/")
    assert [request.body["model"] for request in primary.requests] == ["route-model"]


def test_a_route_of_ones_own_has_its_own_variable_and_needs_no_token(run, configure, dead_url, fallback):
    top = '[server]\ntoken_env = "TOKEN"\n[routes.my-llm]\ndialect = "openai"\n'
    configure(dead_url, top=f'{top}targets = [{{ url = "{fallback.url}" }}]')
    assert run("-c", CALLER, "UNDAUNTED_MY_LLM_URL", TOKEN="secret").stdout == "200\n"
    assert len(fallback.requests) == 1
