"""The official SDKs through `undaunted serve`, each with whole and streamed answers."""

import pytest
import sdk_upstream as does
from sdk_clients import KEY

HELLO = "Hello, wörld"


@pytest.mark.parametrize("tool", [False, True], ids=["text", "tool"])
def test_a_healthy_call_is_the_same_as_without_the_proxy(serve, primary, sdk, stream, tool):
    direct, proxied = sdk(primary.url), serve(primary.url)(sdk)
    expected = {"city": "Oslo"} if tool else HELLO
    assert direct.ask(stream=stream, tool=tool) == proxied.ask(stream=stream, tool=tool) == expected
    assert proxied.pieces == direct.pieces
    without, through = primary.requests
    assert (through.path, through.body) == (without.path, without.body)
    assert through.holds(KEY)


def test_the_answer_arrives_through_503s_429s_and_a_dropped_connection(serve, primary, sdk, stream):
    primary.script = [does.error(503), does.rate_limited(20), does.dropped, does.error(503)]
    responses = []
    client = serve(primary.url, flags=["--max-retries", "4"])(sdk, on_response=responses.append)
    assert client.ask(stream=stream) == HELLO
    assert [response.headers["x-undaunted-attempts"] for response in responses] == ["5"]


def test_a_dead_primary_falls_back_with_the_fallbacks_model_and_key(
    serve, dead_url, fallback, sdk, stream, monkeypatch
):
    monkeypatch.setenv("SPARE_KEY", "sk-spare")
    client = serve(dead_url, (fallback.url, 'model = "spare-model", api_key_env = "SPARE_KEY"'))(sdk)
    assert client.ask(stream=stream) == HELLO
    [request] = fallback.requests
    assert request.holds("spare-model") and request.holds("sk-spare")
    assert not request.holds(KEY)


def test_the_sdks_own_retries_do_not_multiply_ours(serve, primary, sdk, stream):
    primary.otherwise = does.error(500)
    with pytest.raises(sdk.error, match="the provider's own words") as raised:
        serve(primary.url)(sdk).ask(stream=stream)
    assert sdk.status(raised.value) == 500
    assert len(primary.requests) == 3


def test_out_of_credit_costs_one_request(serve, primary, sdk):
    primary.otherwise = does.error(429, "insufficient_quota")
    with pytest.raises(sdk.error, match="the provider's own words") as raised:
        serve(primary.url)(sdk).ask()
    assert sdk.status(raised.value) == 429
    assert len(primary.requests) == 1


def test_the_proxys_own_error_is_raised_by_the_sdk_and_names_the_url(serve, dead_url, sdk, stream):
    responses = []
    with pytest.raises(sdk.error, match=dead_url.removeprefix("http://")):
        serve(dead_url)(sdk, on_response=responses.append).ask(stream=stream)
    assert len(responses) == 1


def test_compressed_errors_and_answers_are_understood(serve, primary, sdk, stream):
    primary.script = [does.compressed(503), does.compressed(200)]
    assert serve(primary.url)(sdk).ask(stream=stream) == HELLO
    assert len(primary.requests) == 2


def test_every_call_survives_chaos_when_everything_is_held(serve, primary, sdk):
    flags = ["--chaos", "429=0.05:1ms,503=0.2,hang=0.1:5ms,cut=0.3", "--chaos-seed", "3", "--max-retries", "40"]
    responses = []
    connect = serve(primary.url, route='hold = "everything"', flags=[*flags, "--backoff=fixed", "--cooldown=1ms"])
    client = connect(sdk, on_response=responses.append)
    assert [client.ask(stream=stream) for stream in (False, True, False, True)] == [HELLO] * 4
    assert len(responses) == 4 < len(primary.requests)
