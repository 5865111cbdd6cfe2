"""Real clients meet real faults on loopback, and their exceptions are classified."""

import asyncio
import builtins
import shutil
import socket
import ssl
import subprocess
import urllib.request

import aiohttp
import anthropic
import botocore.config
import botocore.session
import httpx
import openai
import pytest
import requests
import undaunted
from google import genai
from py_support import FaultyServer, HttpError, unused_port
from undaunted import classify

MESSAGES = [{"role": "user", "content": "hi"}]


def via_openai(url, timeout, **options):
    with openai.OpenAI(base_url=url, api_key="dummy", max_retries=0, timeout=timeout) as client:
        return list(client.chat.completions.create(model="m", messages=MESSAGES, **options))


def via_anthropic(url, timeout, **options):
    with anthropic.Anthropic(base_url=url, api_key="dummy", max_retries=0, timeout=timeout) as client:
        return list(client.messages.create(model="m", max_tokens=1, messages=MESSAGES, **options))


def via_genai(url, timeout):
    options = {"base_url": url, "timeout": int(timeout * 1000)}
    with genai.Client(vertexai=False, api_key="dummy", http_options=options) as client:
        client.models.generate_content(model="m", contents="hi")


def via_httpx(url, timeout):
    httpx.post(url, timeout=timeout).raise_for_status()


def via_async_httpx(url, timeout):
    async def post():
        async with httpx.AsyncClient(timeout=timeout) as client:
            (await client.post(url)).raise_for_status()

    asyncio.run(post())


def via_requests(url, timeout):
    requests.post(url, timeout=timeout).raise_for_status()


def via_aiohttp(url, timeout):
    async def post():
        async with aiohttp.request("POST", url, timeout=aiohttp.ClientTimeout(sock_read=timeout)) as response:
            response.raise_for_status()
            await response.read()

    asyncio.run(post())


def via_urllib(url, timeout):
    urllib.request.urlopen(url, b"", timeout).read()


def via_botocore(url, timeout):
    config = botocore.config.Config(retries={"total_max_attempts": 1}, read_timeout=timeout, defaults_mode="legacy")
    credentials = {"aws_access_key_id": "dummy", "aws_secret_access_key": "dummy"}
    session = botocore.session.Session()
    client = session.create_client("bedrock-runtime", "us-east-1", endpoint_url=url, config=config, **credentials)
    client.converse(modelId="m", messages=[])


WITH_BODY = [via_openai, via_anthropic, via_genai, via_httpx, via_async_httpx, via_requests, via_urllib]
every_client = pytest.mark.parametrize("client", [*WITH_BODY, via_aiohttp, via_botocore])


@pytest.fixture(autouse=True)
def loopback_only(monkeypatch):
    monkeypatch.setenv("no_proxy", "*")
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")


def failure_of(client, url, timeout=60, **options):
    with pytest.raises(Exception) as raised:
        client(url, timeout, **options)
    return classify(raised.value)


@every_client
def test_a_status_and_its_hint_are_read(client, faulty_server):
    faulty_server.reply = (429, {"Retry-After": 7}, {"error": {"message": "slow down"}})
    failure = failure_of(client, faulty_server.url)
    assert (failure.kind, failure.delivery, failure.wait_hint, failure.status) == ("rate_limited", "refused", 7, 429)


@pytest.mark.parametrize("client", WITH_BODY)
def test_a_code_in_the_body_outranks_the_status(client, faulty_server):
    faulty_server.reply = (429, {}, {"error": {"message": "pay up", "code": "insufficient_quota"}})
    assert failure_of(client, faulty_server.url).kind == "quota_exhausted"


def test_a_throttle_from_aws_is_known_by_its_code(faulty_server):
    faulty_server.reply = (400, {}, {"__type": "ThrottlingException", "message": "Rate exceeded"})
    assert failure_of(via_botocore, faulty_server.url).kind == "rate_limited"


@every_client
def test_a_refused_connection_was_not_sent(client):
    failure = failure_of(client, f"http://127.0.0.1:{unused_port()}")
    assert (failure.kind, failure.action, failure.delivery) == ("network", "retry", "not_sent")


@every_client
@pytest.mark.parametrize(("fault", "kind"), [("drop", "network"), ("cut", "network"), ("hang", "timeout")])
def test_a_lost_answer_is_transient_and_may_have_been_delivered(client, fault, kind, faulty_server):
    faulty_server.reply = fault
    failure = failure_of(client, faulty_server.url, 0.2 if fault == "hang" else 60)
    assert (failure.kind, failure.action) == (kind, "retry")
    assert failure.delivery == "unknown" or faulty_server.requests == 0


@pytest.fixture(scope="module")
def untrusted_url(tmp_path_factory):
    if not shutil.which("openssl"):
        pytest.skip("openssl is not installed")
    pem = tmp_path_factory.mktemp("tls") / "self-signed.pem"
    command = ["openssl", "req", "-x509", "-newkey", "rsa:2048", "-nodes", "-subj", "/CN=test"]
    subprocess.run([*command, "-keyout", pem, "-out", pem], check=True, capture_output=True)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(pem)
    with FaultyServer(context) as server:
        yield server.url.replace("http:", "https:")


@every_client
def test_a_bad_certificate_stops(client, untrusted_url):
    failure = failure_of(client, untrusted_url)
    assert (failure.kind, failure.action, failure.delivery) == ("network", "stop", "not_sent")


@pytest.mark.parametrize("client", [via_openai, via_anthropic])
def test_an_error_inside_a_stream_is_read(client, faulty_server):
    event = 'event: error\ndata: {"type":"error","error":{"type":"overloaded_error","message":"busy"}}\n\n'
    faulty_server.reply = (200, {"content-type": "text/event-stream"}, event)
    assert failure_of(client, faulty_server.url, stream=True).kind == "overloaded"


def test_classifying_leaves_the_body_for_the_caller(faulty_server):
    faulty_server.reply = (400, {}, "the details")
    with pytest.raises(urllib.error.HTTPError) as raised:
        undaunted.resilient(via_urllib)(faulty_server.url, 60)
    assert raised.value.read() == b"the details"


def test_a_port_where_nothing_listens_is_named_after_three_attempts(no_waiting):
    url = f"http://127.0.0.1:{unused_port()}"
    with pytest.raises(openai.APIConnectionError, match=url) as raised:
        undaunted.resilient(via_openai, policy=undaunted.Policy.model())(url, 60)
    assert undaunted.report_of(raised.value).attempt_count == 3


def test_an_earlier_refusal_does_not_make_a_later_request_look_unsent(faulty_server):
    faulty_server.reply = "drop"
    try:
        raise ConnectionRefusedError
    except ConnectionRefusedError:
        assert {failure_of(client, faulty_server.url).delivery for client in WITH_BODY} == {"unknown"}


def chained(error, link, cause):
    setattr(error, link, cause)
    return error


@pytest.mark.parametrize(
    ("error", "kind"),
    [
        (socket.gaierror(-2, "unknown name"), "network"),
        (asyncio.TimeoutError(), "timeout"),
        (BrokenPipeError(), "network"),
        (chained(RuntimeError(), "__cause__", ConnectionResetError()), "network"),
        (chained(RuntimeError(), "__cause__", HttpError(503)), "overloaded"),
        (chained(KeyError(), "__context__", ConnectionResetError()), "other"),
        (FileNotFoundError(2, "no such file"), "other"),
        (ValueError("timeout must be 429 or 503"), "other"),
        (httpx.UnsupportedProtocol("no scheme"), "other"),
    ],
)
def test_an_error_is_known_by_its_class_and_causes_and_not_by_its_words(error, kind):
    assert classify(error).kind == kind


@pytest.mark.skipif(not hasattr(builtins, "ExceptionGroup"), reason="needs Python 3.11")
def test_a_group_is_retried_only_if_every_error_in_it_would_be():
    group = builtins.ExceptionGroup
    assert classify(group("", [ConnectionResetError(), HttpError(503)])).action == "retry"
    assert classify(group("", [ConnectionResetError(), KeyError()])).action == "stop"


def test_an_awkward_exception_is_still_classified():
    class Awkward(Exception):
        status_code = 503
        headers = response = property(lambda self: 1 / 0)

        def __str__(self):
            raise RuntimeError

    loop = ValueError()
    loop.__cause__ = loop
    assert (classify(Awkward()).kind, classify(loop).kind) == ("overloaded", "other")
