"""The Vercel AI SDK's `textStream` fares no worse under `undaunted run` than alone."""

import json
import shutil
import subprocess
from pathlib import Path

import pytest
import sdk_upstream
from sdk_wire import TEXT

HERE = Path(__file__).parent
ROUTES = {"chat": "openai", "responses": "openai", "messages": "anthropic", "gemini": "gemini"}
WHOLE = {"text": "".join(TEXT), "threw": False, "reported": False}
SOON = {"retry-after-ms": 1}

pytestmark = pytest.mark.skipif(
    not (shutil.which("node") and (HERE.parent / "node_modules").exists()), reason="run `npm ci` in tests"
)


@pytest.fixture(scope="module")
def node():
    command = ["node", HERE / "vercel_client.mjs"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as process:
        yield process


@pytest.fixture(params=ROUTES)
def both_ways(request, node, under_run):
    """Streams alone and then under `run`, and gives for each what the application saw and how many requests it took."""
    with sdk_upstream.Upstream() as upstream:
        urls = upstream.url, under_run(upstream.url)[ROUTES[request.param]]

        def stream(url, script, otherwise):
            upstream.requests, upstream.script, upstream.otherwise = [], list(script), otherwise
            print(json.dumps({"api": request.param, "url": url}), file=node.stdin, flush=True)
            return json.loads(node.stdout.readline()), len(upstream.requests)

        yield lambda *script, otherwise=sdk_upstream.healthy: [stream(url, script, otherwise) for url in urls]


def test_a_stream_that_succeeds_alone_succeeds_in_as_many_requests(both_ways):
    assert both_ways() == [(WHOLE, 1)] * 2
    assert both_ways(sdk_upstream.error(503, headers=SOON)) == [(WHOLE, 2)] * 2


def test_an_error_before_any_text_is_recovered_unseen(both_ways):
    _, protected = both_ways(sdk_upstream.error_after_opening)
    assert protected == (WHOLE, 2)


def test_a_stream_cut_after_text_throws_as_it_does_alone(both_ways):
    for seen, requests in both_ways(sdk_upstream.breaks_after_first_piece):
        assert seen["threw"] and TEXT[0].startswith(seen["text"]) and requests == 1


def test_the_sdks_retries_do_not_multiply_ours(both_ways):
    for seen, requests in both_ways(otherwise=sdk_upstream.error(500, headers=SOON)):
        assert (seen["text"], seen["reported"], requests) == ("", True, 3)
