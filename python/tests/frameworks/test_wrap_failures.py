"""A wrapped client does what a route of the proxy does, and fails with its SDK's own errors."""

import logging
import time

import aiohttp
import anthropic
import httpx2
import openai
import pytest
import undaunted
from faulty_provider import HANG, HANG_UP, OUT_OF_CREDIT, TOO_LONG, Answer, Error
from recording_provider import Verbatim
from wrap_clients import KEY, Anthropic, Azure, Google, OpenAi
from wrap_fixtures import PATIENCE, QUICK, every_sdk, on


@every_sdk
def test_an_outage_and_a_stream_that_breaks_unseen_are_got_through(sdk, target, caplog):
    caplog.set_level(logging.INFO, "undaunted")
    provider, reports = target(*[Error(503)] * 3, HANG_UP, Answer("Lost", cut=0, breaks=True), Answer("Hello")), []
    assert sdk.stream(undaunted.wrap(sdk.client(provider.url), on_report=reports.append, **QUICK)) == "Hello"
    assert [(report.outcome, report.attempt_count) for report in reports] == [("success", 6)]
    assert "overloaded" in caplog.text
    assert KEY not in caplog.text


@every_sdk
def test_a_final_error_is_the_sdks_own_and_is_not_retried_by_it(sdk, target):
    provider = target(Error(503, message="try later"))
    with pytest.raises(sdk.status_error, match="try later"):
        sdk.ask(undaunted.wrap(sdk.client(provider.url), max_retries=1, **QUICK))
    assert len(provider.seen) == 2


@on(Google)
def test_googles_retry_options_are_off_on_the_client_and_on_a_request(sdk, target):
    provider, retries = target(Error(503)), {"retry_options": {"attempts": 3, "initial_delay": 0.001}}
    with pytest.raises(sdk.status_error):
        sdk.ask(undaunted.wrap(sdk.client(provider.url, **retries), max_retries=1, **QUICK), **retries)
    assert len(provider.seen) == 2


@on(Google)
def test_googles_interactions_which_retry_by_default_do_not_multiply_attempts(sdk, target):
    provider = target(Error(503))
    interactions = sdk.part(undaunted.wrap(sdk.client(provider.url), max_retries=1, **QUICK)).interactions
    with pytest.raises(Exception, match="503"):
        sdk.run(interactions.get("i"))
    assert len(provider.seen) == 2
    provider.replies = [Error(503)] * 3 + [Verbatim(body=b'{"id": "i", "status": "completed"}')]
    interactions = sdk.part(undaunted.wrap(sdk.client(provider.url), **QUICK)).interactions
    assert sdk.run(interactions.create(model="m", input="Hello?")).id == "i"


@on(Anthropic)
def test_a_refused_token_is_replaced_and_nothing_else_is_retried_by_the_sdk(sdk, target):
    provider, tokens = target(Error(401, "authentication_error"), Answer("Hello"), Error(503)), iter("ab")

    def credentials(**_):
        return anthropic.AccessToken(token=next(tokens), expires_at=int(time.time()) + 3600)

    client = undaunted.wrap(sdk.client(provider.url).copy(credentials=credentials), max_retries=1, **QUICK)
    assert sdk.ask(client) == "Hello"
    with pytest.raises(sdk.status_error):
        sdk.ask(client)
    assert [seen.headers["authorization"] for seen in provider.seen] == ["Bearer a"] + ["Bearer b"] * 3


def test_an_sdks_endless_retries_of_a_read_do_reach_the_target_again(sdk, target, monkeypatch):
    monkeypatch.setattr(openai.OpenAI, "_calculate_retry_timeout", lambda *_, **__: 0)
    provider = target(HANG_UP, Verbatim(body=b'{"id": "f"}'))
    client = undaunted.wrap(sdk.client(provider.url), max_retries=0, **QUICK)
    assert client.with_options(max_retries=100).files.retrieve("f").id == "f"


@pytest.mark.parametrize("sdk", [(Google, True)], indirect=True)
def test_what_an_aiohttp_session_adds_reaches_no_fallback(sdk, target):
    primary, fallback = target(OUT_OF_CREDIT), target(Answer("Hello"))

    async def open_session():
        return aiohttp.ClientSession(headers={"x-gateway": "hush"}, cookies={"id": "hush"}, raise_for_status=True)

    session = sdk.run(open_session())
    client = sdk.client(primary.url, aiohttp_client=session)
    client = undaunted.wrap(client, fallbacks=[{"url": fallback.url, "api_key": "own"}])
    assert (sdk.ask(client), sdk.stream(client)) == ("Hello", "Hello")
    assert primary.seen[0].headers["x-gateway"] == "hush"
    assert "hush" not in str(fallback.seen)
    sdk.run(session.close())


@on(OpenAi, Anthropic)
def test_a_lost_connection_is_the_sdks_own_error_even_with_its_retries_back_on(sdk, target):
    provider = target(HANG_UP)
    client = undaunted.wrap(sdk.client(provider.url), max_retries=1, **QUICK).with_options(max_retries=1)
    with pytest.raises(sdk.connection_error) as raised:
        sdk.ask(client)
    assert type(raised.value.__cause__).__name__ == "RemoteProtocolError"
    assert "after 2 attempts" in raised.value.__cause__.__notes__[0]
    assert len(provider.seen) == 2


@on(OpenAi, Anthropic)
def test_a_requests_timeout_allows_the_tries_that_the_sdk_would_have_made(sdk, target):
    provider = target(HANG)
    with pytest.raises(sdk.timeout_error):
        sdk.ask(
            undaunted.wrap(sdk.client(provider.url).copy(max_retries=1), **QUICK),
            timeout=httpx2.Timeout(PATIENCE, read=0.2),
        )
    assert [failure.kind for failure in undaunted.last_report().failures] == ["timeout"] * 2


@pytest.mark.slow
@on(OpenAi, Google)
def test_a_requests_timeout_does_not_end_a_wait(sdk, target):
    provider = target(Error(429, headers={"retry-after-ms": "3200"}), Answer("Hello"))
    client = undaunted.wrap(sdk.client(provider.url), **QUICK)
    assert sdk.stream(client, timeout=3) == "Hello"
    assert undaunted.last_report().waited > 3


@pytest.mark.slow
@on(OpenAi, Google)
def test_an_attempt_that_loses_is_hung_up_on_even_on_a_reused_connection(sdk, target):
    provider = target(Answer("First"), HANG, Answer("Second"))
    client = sdk.client(provider.url)
    assert sdk.ask(undaunted.wrap(client)) == "First"
    assert sdk.ask(undaunted.wrap(client, timeout=3, **QUICK)) == "Second"
    assert provider.seen[0].port == provider.seen[1].port
    provider.hang_ups.get(timeout=PATIENCE)


def test_a_write_is_not_sent_twice_and_an_unknown_endpoint_is_retried_as_the_sdk_would(sdk, target):
    provider = target(HANG_UP, Error(500))
    client = undaunted.wrap(sdk.client(provider.url), **QUICK)
    with pytest.raises(openai.APIConnectionError):
        client.batches.create(completion_window="24h", endpoint="/v1/responses", input_file_id="f")
    assert (len(provider.seen), undaunted.last_report().outcome) == (1, "unknown")
    with pytest.raises(openai.InternalServerError):
        client.post("/novelty", cast_to=object)
    assert len(provider.seen) == 1 + 3


@pytest.mark.parametrize("other", ["openai", "anthropic", "gemini"])
@on(OpenAi, Anthropic, Google)
def test_a_fallback_on_any_provider_is_translated_and_gets_only_its_own_key(sdk, target, other, monkeypatch):
    primary, fallback = target(OUT_OF_CREDIT), target(Answer("Hello"))
    for name in ("OPENAI", "ANTHROPIC", "GOOGLE_GEMINI"):
        monkeypatch.setenv(f"{name}_BASE_URL", fallback.url)
        monkeypatch.setenv(f"{name.removeprefix('GOOGLE_')}_API_KEY", "own-key")
    client = undaunted.wrap(sdk.client(primary.url), fallbacks=[f"{other}/spare"])
    assert (sdk.ask(client), sdk.stream(client)) == ("Hello", "Hello")
    for seen in fallback.seen:
        assert "spare" in seen.path + seen.body.decode()
        assert "own-key" in str(seen.headers)
        assert KEY not in str(seen.headers)


@every_sdk
def test_a_models_name_alone_falls_back_at_the_clients_own_url_with_its_key(sdk, target):
    provider = target(Error(503), Answer("Hello"))
    assert sdk.ask(undaunted.wrap(sdk.client(provider.url), fallbacks=["spare"], max_retries=0)) == "Hello"
    first, second = provider.seen
    assert second.path == first.path.replace("/m/", "/spare/").replace("/m:", "/spare:")
    assert second.json.get("model", "spare") == "spare"
    key = "api-key" if isinstance(sdk, Azure) else next(name for name, value in first.headers.items() if KEY in value)
    assert second.headers[key] == first.headers[key]


def test_a_history_that_is_too_long_is_compacted(sdk, target):
    provider = target(TOO_LONG, Answer("Hello"))
    turns = [{"role": role, "content": "word " * 200} for role in ["user", "assistant"] * 5 + ["user"]]
    client = undaunted.wrap(sdk.client(provider.url), on_overflow="compact")
    assert client.chat.completions.create(model="m", messages=turns).choices[0].message.content == "Hello"
    assert len(provider.seen[1].json["messages"]) < len(turns)


def test_a_cut_stream_is_continued(sdk, target):
    provider = target(Answer("Hello", cut=1, breaks=True), Answer("lo there"))
    assert sdk.stream(undaunted.wrap(sdk.client(provider.url), on_cut="continue", **QUICK)) == "Hello there"


def test_a_login_page_is_an_error_and_not_an_answer(sdk, target):
    provider = target(Verbatim(body=b"<html>Sign in</html>", headers={"content-type": "text/html"}))
    with pytest.raises(openai.APIStatusError):
        sdk.ask(undaunted.wrap(sdk.client(provider.url), max_retries=0))


def test_clients_of_one_target_and_other_fronts_share_its_gate(sdk, target):
    provider, options = target(Error(503)), {"max_retries": 0, "failure_threshold": 1, "when_open": "fail"}
    for _ in range(2):
        with pytest.raises(openai.APIStatusError):
            sdk.ask(undaunted.wrap(sdk.client(provider.url), cooldown="1h", **options))
    assert len(provider.seen) == 1
    gate = undaunted._native.model_gate_name(provider.url, "m", [KEY])
    with pytest.raises(undaunted.Unavailable):
        undaunted.resilient(lambda: "Hello", name="other", gate=gate, **options)()


@on(OpenAi)
def test_a_test_can_skip_an_outage_of_minutes(sdk, target):
    provider = target(*[Error(503)] * 6, Error(429, headers={"retry-after": "240"}), Answer("Hello"))
    client, reports = sdk.client(provider.url), []
    with undaunted.set_testing():
        assert sdk.ask(undaunted.wrap(client, on_report=reports.append)) == "Hello"
    assert sdk.ask(undaunted.wrap(client, on_report=reports.append)) == "Hello"
    assert reports[0].waited > 240
    assert reports[1].waited < 60
