"""A healthy call is the same, wrapped or not, and the client's own settings keep working."""

import asyncio
import gc
import io
import json
import threading
from concurrent.futures import ThreadPoolExecutor
from contextvars import ContextVar

import anthropic
import faulty_provider
import httpx
import httpx2
import openai
import pytest
import undaunted
from faulty_provider import Answer, Error
from recording_provider import Verbatim
from wrap_clients import KEY, MESSAGES, Anthropic, Azure, Google, OpenAi
from wrap_fixtures import PATIENCE, QUICK, every_sdk, on


@every_sdk
def test_the_target_is_sent_the_same_requests_on_the_same_connection(sdk, target):
    provider = target(Answer("Hello"))
    plain = sdk.client(provider.url)
    wrapped = undaunted.wrap(plain)
    assert isinstance(wrapped, type(plain))
    assert [sdk.ask(plain), sdk.ask(wrapped), sdk.stream(wrapped), sdk.stream(plain)] == ["Hello"] * 4
    assert provider.seen[:2] == [provider.seen[0]] * 2
    assert provider.seen[2:] == [provider.seen[3]] * 2
    assert len({seen.port for seen in provider.seen[:3]}) == 1
    report = undaunted.last_report()
    assert (report.outcome, report.attempt_count) == ("success", 1)


@every_sdk
def test_the_original_is_left_unprotected_and_may_be_dropped(sdk, target):
    provider = target(Error(529), Answer("Hello"), Error(529, headers={"x-should-retry": "false"}))
    plain = type(sdk).client(sdk, provider.url)
    wrapped = undaunted.wrap(plain, **QUICK)
    assert sdk.ask(wrapped) == "Hello"
    with pytest.raises(sdk.status_error):
        sdk.ask(plain)
    assert len(provider.seen) == 3

    provider.replies = [Answer("Again")]
    undaunted.wrap(plain)
    del plain
    gc.collect(1)
    assert sdk.ask(wrapped) == "Again"
    sdk.close(wrapped)


@on(OpenAi, Azure, Anthropic)
def test_copies_stay_protected_and_closing_one_closes_all(sdk, target):
    first, second = target(Error(503), Answer("one")), target(Error(503), Answer("two"))
    plain = sdk.client(first.url)
    wrapped = undaunted.wrap(plain, **QUICK)
    assert (wrapped.max_retries, plain.max_retries) == (0, 2)
    assert sdk.ask(wrapped.with_options(default_headers={"x-team": "a"})) == "one"
    assert first.seen[1].headers["x-team"] == "a"
    assert sdk.ask(wrapped.copy(base_url=second.url)) == "two"

    sdk.close(wrapped)
    assert wrapped.is_closed()
    assert plain.is_closed()


@on(OpenAi)
def test_a_raw_response_has_the_targets_headers_and_ours(sdk, target):
    provider = target(Answer("Hello", headers={"x-request-id": "req_7", "x-place": "Zürich"}))
    completions = undaunted.wrap(sdk.client(provider.url)).chat.completions
    raw = sdk.run(completions.with_raw_response.create(model="m", messages=MESSAGES))
    assert (raw.request_id, raw.headers["x-place"], raw.headers["x-undaunted-attempts"]) == ("req_7", "Zürich", "1")
    assert (raw.http_version, raw.url) == ("HTTP/1.1", f"{provider.url}/v1/chat/completions")
    assert raw.elapsed.total_seconds() > 0
    assert raw.parse().choices[0].message.content == "Hello"


@on(OpenAi)
def test_files_go_up_and_come_down_whole(sdk, target):
    content = bytes(range(256)) * 4096
    provider = target(
        Error(429), Verbatim(body=b'{"id": "f"}'), Verbatim(body=content, headers={"content-type": "audio/x"})
    )
    files = undaunted.wrap(sdk.client(provider.url), **QUICK).files
    assert sdk.run(files.create(file=("a.bin", io.BytesIO(content)), purpose="batch")).id == "f"
    assert provider.seen[0].body == provider.seen[1].body
    assert content in provider.seen[1].body
    assert sdk.run(files.content("f")).content == content


@pytest.mark.slow
def test_an_upload_too_large_to_keep_goes_straight_through(sdk, target):
    provider = target(Verbatim(body=b'{"id": "f"}'))
    files = undaunted.wrap(sdk.client(provider.url)).files
    assert files.create(file=("a.bin", io.BytesIO(bytes(65 << 20))), purpose="batch").id == "f"
    assert len(provider.seen[0].body) > 65 << 20


@on(Google)
def test_googles_resumable_upload_works(sdk, target):
    def begin(_):
        return Verbatim(headers={"X-Goog-Upload-URL": f"{provider.url}/upload/v1beta/files?upload_id=7"})

    provider = target(begin, Verbatim(body=b'{"file": {"name": "files/f"}}', headers={"X-Goog-Upload-Status": "final"}))
    files = sdk.part(undaunted.wrap(sdk.client(provider.url))).files
    assert sdk.run(files.upload(file=io.BytesIO(b"text"), config={"mime_type": "text/plain"})).name == "files/f"
    assert (provider.seen[1].path, provider.seen[1].body) == ("/upload/v1beta/files?upload_id=7", b"text")


@on(OpenAi)
def test_a_redirect_is_followed_as_the_client_says(sdk, target):
    elsewhere = target(Answer("Hello"))
    provider = target(Verbatim(307, b"", {"location": f"{elsewhere.url}/v1/chat/completions"}))
    assert sdk.ask(undaunted.wrap(sdk.client(provider.url))) == "Hello"
    assert (len(provider.seen), len(elsewhere.seen)) == (1, 1)
    assert "authorization" not in elsewhere.seen[0].headers


@on(OpenAi, Anthropic)
def test_hooks_run_once_and_what_they_add_reaches_no_fallback(sdk, target):
    primary, fallback, heard = target(Error(503)), target(Answer("Hello")), []

    def sign(request):
        request.headers["x-gateway-secret"] = "hush"
        return request

    async def hear_async(response):
        heard.append(response.status_code)

    hear = hear_async if sdk.is_async else lambda response: heard.append(response.status_code)
    client = sdk.client(primary.url, auth=sign, event_hooks={"response": [hear]})
    assert (
        sdk.ask(undaunted.wrap(client, fallbacks=[{"url": fallback.url, "api_key": "own"}], max_retries=0)) == "Hello"
    )
    assert heard == [200]
    assert primary.seen[0].headers["x-gateway-secret"] == "hush"
    assert not any(secret in str(fallback.seen[0].headers) for secret in ("hush", KEY))


@on(OpenAi)
def test_the_clients_proxy_is_used(sdk, target):
    provider, proxy = target(Error(500)), target(Error(503), Answer("Hello"))
    assert sdk.ask(undaunted.wrap(sdk.client(provider.url, proxy=proxy.url), **QUICK)) == "Hello"
    assert [seen.path for seen in proxy.seen] == [f"{provider.url}/v1/chat/completions"] * 2


@pytest.mark.parametrize("library", [httpx, httpx2])
@on(OpenAi)
def test_a_mock_transport_gets_each_attempt_in_the_callers_context(sdk, target, library):
    user, users = ContextVar("user"), []

    def handle(request):
        users.append((user.get(), json.loads(request.content)["model"]))
        if len(users) == 1:
            raise library.ReadError("reset")
        return library.Response(200, json=faulty_provider.openai(Answer("Hello"), stream=False))

    http = (library.AsyncClient if sdk.is_async else library.Client)(transport=library.MockTransport(handle))
    user.set("ann")
    assert sdk.ask(undaunted.wrap(sdk.client(target().url).copy(http_client=http), **QUICK)) == "Hello"
    assert users == [("ann", "m")] * 2


def test_a_mocks_failed_assertion_reaches_the_test(sdk, target):
    transport = httpx2.MockTransport(lambda _: pytest.fail("unexpected"))
    with pytest.raises(pytest.fail.Exception, match="unexpected"):
        sdk.ask(undaunted.wrap(sdk.client(target().url, transport=transport)))


def test_a_long_stream_arrives_whole_for_many_threads_at_once(sdk, target):
    chunk = {"choices": [{"index": 0, "delta": {"content": "x" * 4000}}]}
    last = {"choices": [{"index": 0, "delta": {}, "finish_reason": "stop"}]}
    body = "".join(f"data: {json.dumps(event)}\n\n" for event in [chunk] * 100 + [last]) + "data: [DONE]\n\n"
    provider = target(Verbatim(body=body.encode(), headers={"content-type": "text/event-stream"}))
    client = undaunted.wrap(sdk.client(provider.url))
    with ThreadPoolExecutor(8) as threads:
        assert set(threads.map(lambda _: sdk.stream(client), range(8))) == {"x" * 400_000}
    assert len(provider.seen) == 8


@on(OpenAi)
def test_a_wait_for_one_of_the_clients_connections_is_not_a_timeout(sdk, target):
    provider = target(Answer("First", cut=1, stall=True), Answer("Hello"))
    plain = sdk.client(provider.url, limits=httpx2.Limits(max_connections=1))
    busy = sdk.run(plain.chat.completions.create(model="m", messages=MESSAGES, stream=True))

    async def close_later():
        await asyncio.sleep(2.2)
        await busy.close()

    async def start():
        return asyncio.create_task(close_later())

    closer = sdk.run(start()) if sdk.is_async else threading.Timer(2.2, busy.close)
    if not sdk.is_async:
        closer.start()
    assert sdk.ask(undaunted.wrap(plain), timeout=httpx2.Timeout(PATIENCE, read=2)) == "Hello"
    assert undaunted.last_report().attempt_count == 1


@pytest.mark.parametrize("sdk", [(Google, True)], indirect=True)
def test_googles_client_on_aiohttp_may_be_used_again_after_it_is_closed(sdk, target):
    client = undaunted.wrap(sdk.client(target(Answer("Hello")).url))
    for _ in range(2):
        assert sdk.ask(client) == "Hello"
        sdk.close(client)


def test_the_sdks_own_default_http_client_is_protected(target):
    provider = target(Error(503), Answer("Hello"))
    with undaunted.wrap(openai.OpenAI(base_url=provider.url, api_key=KEY), **QUICK) as client:
        assert client.responses.create(model="m", input="Hello?").output_text == "Hello"


@pytest.mark.parametrize(
    ("kind", "credentials"),
    [
        (anthropic.AnthropicBedrock, {"api_key": KEY, "aws_region": "us-east-1"}),
        (anthropic.AnthropicVertex, {"access_token": KEY, "region": "us-east5", "project_id": "shop"}),
        (anthropic.AnthropicFoundry, {"api_key": KEY}),
    ],
)
@pytest.mark.parametrize("sdk", [(Anthropic, False)], indirect=True)
def test_anthropics_clients_for_clouds_are_protected(sdk, target, kind, credentials):
    answer = Verbatim(body=json.dumps(faulty_provider.anthropic(Answer("Hello"), stream=False)).encode())
    provider = target(answer, Error(503), answer)
    with kind(base_url=provider.url, http_client=sdk.http(anthropic), **credentials) as plain:
        assert (sdk.ask(plain), sdk.ask(undaunted.wrap(plain, **QUICK))) == ("Hello", "Hello")
    assert provider.seen == [provider.seen[0]] * 3
