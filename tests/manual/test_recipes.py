"""Each recipe's files and commands are taken from the manual, and meet the trouble that the recipe is for."""

import json
import os
import re
import shlex
import shutil
import threading
import time
import urllib.request
from pathlib import Path

import pytest
from fleet_parts import Redis
from manual_reader import BLOCK, ROOT, section
from sdk_upstream import error, healthy, once, rate_limited
from sdk_wire import TEXT

ANSWER = "".join(TEXT)
STAND_INS = Path(__file__).parent / "stand_ins"


@pytest.fixture
def follow(reader, provider):
    """Follows a recipe, with a one-call agent as `agent.py`."""
    reader.replacements["https://api.openai.com"] = provider.url
    shutil.copytree(STAND_INS, reader.folder, dirs_exist_ok=True)
    return lambda heading: reader.follow(section("recipes.md", heading))


@pytest.fixture
def charges(reader):
    """Starts the tutorial's bank, and gives a function that lists the orders it has charged for."""
    services = shlex.quote(str(ROOT / "examples/tutorial/services.py"))
    reader.type(f"python {services} 8001 &", "The model and the bank are at http://127.0.0.1:8001\n")

    def orders():
        with urllib.request.urlopen(f"http://{reader.replacements['127.0.0.1:8001']}/charges") as response:
            return [charge["order"] for charge in json.load(response)]

    return orders


def test_every_recipe_is_followed_by_a_test():
    headings = re.findall(r"^## (.*)", (ROOT / "docs/recipes.md").read_text(encoding="utf-8"), re.MULTILINE)
    assert set(headings) == set(re.findall(r'\bfollow\("([^"]+)"\)', Path(__file__).read_text(encoding="utf-8")))


def test_an_overnight_job_outlasts_the_outage_and_leaves_a_report(follow, reader, provider):
    provider.script = [error(503)] * 2
    follow("Survive an overnight outage")

    report = json.loads((reader.folder / "night.jsonl").read_text())
    assert (report["outcome"], len(report["attempts"])) == ("success", 3)
    assert ANSWER in reader.printed[0]


def test_a_chat_is_answered_while_its_first_request_still_hangs(follow, reader, provider):
    answered = threading.Event()
    provider.script = [once(answered, healthy)]
    try:
        follow("Keep a chat responsive")
    finally:
        answered.set()

    assert ANSWER in reader.printed[0]
    assert [request.body["model"] for request in provider.requests] == ["gpt-5", "gpt-5"]


def test_a_chat_moves_to_the_smaller_model_after_one_failure(follow, reader, provider):
    provider.script = [error(503)]
    follow("Keep a chat responsive")

    assert ANSWER in reader.printed[0]
    assert [request.body["model"] for request in provider.requests[:2]] == ["gpt-5", "gpt-5-mini"]


def test_an_openai_agent_is_answered_by_anthropic(follow, reader, provider):
    down = error(503, headers={"retry-after": "600"})
    provider.otherwise = lambda exchange: (healthy if exchange.path == "/v1/messages" else down)(exchange)
    follow("Fall back to another provider")

    probe, refused, answered = provider.requests
    assert (probe.body["max_tokens"], refused.path) == (16, "/v1/chat/completions")
    assert (answered.body["model"], answered.headers["x-api-key"]) == ("claude-sonnet-4-5", "anthropic-key")
    assert ANSWER in reader.printed[1]


class TokenLimit:
    """A bucket that the first request finds empty. Four bytes are a token."""

    SIZE, PER_SECOND = 3000, 10_000

    def __init__(self):
        self.lock, self.empty_at, self.refusals = threading.Lock(), None, 0

    def __call__(self, exchange):
        cost = int(exchange.headers["content-length"]) / 4 / self.PER_SECOND
        with self.lock:
            now = time.monotonic()
            self.empty_at = max(self.empty_at or now, now - self.SIZE / self.PER_SECOND)
            wait = self.empty_at + cost - now
            if wait > 0:
                self.refusals += 1
            else:
                self.empty_at += cost
        (rate_limited(int(wait * 1000) + 1) if wait > 0 else healthy)(exchange)


def test_a_batch_that_exceeds_a_token_limit_finishes(follow, reader, provider):
    provider.otherwise = limit = TokenLimit()
    documents = reader.folder / "documents"
    documents.mkdir()
    for number in range(16):
        (documents / f"{number}.txt").write_text("word " * 100 * (number + 1))
    follow("Stay under a token limit")

    assert [path.read_text() for path in documents.glob("*.summary")] == [ANSWER] * 16
    assert len(provider.requests) - 16 == limit.refusals > 0


def test_a_lost_reply_and_a_second_run_make_one_charge(follow, charges):
    follow("Never charge twice")
    assert charges() == [7]


def test_a_person_s_finding_answers_the_repeat(follow, charges):
    follow("Ask a person")
    assert charges() == [8]


def test_coding_agents_get_through_an_overload(follow, reader, provider):
    provider.script = [error(529), healthy, error(503), healthy]
    follow("Protect a coding agent")

    assert [request.path for request in provider.requests] == ["/v1/messages"] * 2 + ["/v1/chat/completions"] * 2
    assert all(ANSWER in printed for printed in reader.printed)


@pytest.mark.usefixtures("follow")
def test_a_coding_agent_s_search_is_retried_after_a_crash_and_its_write_is_not(reader):
    configuration = dict(BLOCK.findall(section("recipes.md", "Protect a coding agent")))["json"]
    server = json.loads(configuration)["mcpServers"]["tracker"]
    wrapper = reader.start(shlex.join([server["command"], *server["args"]]) + " 2>log")

    def ask(method, **params):
        print(
            json.dumps({"jsonrpc": "2.0", "id": 1, "method": method, "params": params}), file=wrapper.stdin, flush=True
        )
        return next(reply for reply in map(json.loads, wrapper.stdout) if "id" in reply)["result"]

    ask("initialize", protocolVersion="2025-06-18", capabilities={}, clientInfo={"name": "test", "version": "1"})
    found, filed = (ask("tools/call", name=tool, arguments={}) for tool in ("search_issues", "file_issue"))
    wrapper.communicate()

    assert found["content"][0]["text"] == "done"
    assert filed["isError"] and "undaunted resolve" in filed["content"][0]["text"]
    assert (reader.folder / "calls").read_text().split() == ["search_issues", "search_issues", "file_issue"]


@pytest.mark.skipif(not shutil.which("redis-server") and "CI" not in os.environ, reason="needs redis-server")
def test_two_workers_on_one_redis_make_one_charge(follow, reader, charges, tmp_path_factory):
    with Redis(tmp_path_factory.mktemp("redis")) as redis:
        reader.replacements["redis://cache.internal:6379"] = redis.url
        follow("Run a fleet")

    assert charges() == [9]
    assert reader.printed[0].count("outcome unknown") == 2
    assert ANSWER in reader.printed[2]


def test_a_rehearsed_outage_reaches_the_agent_and_not_the_provider(follow, reader, provider):
    reader.environment |= {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1", "PYTEST_PLUGINS": "undaunted._pytest"}
    follow("Test your own failure handling")

    assert "503" in reader.printed[1]
    assert provider.requests == []


def test_the_decorator_from_tenacity_makes_five_attempts_and_raises_the_original_error(follow, reader, provider):
    provider.otherwise = error(503)
    reader.replacements["https://search.example"] = f"{provider.url}/v1/responses"
    follow("Come from tenacity, LangChain or LiteLLM")

    reader.type("python -c 'import search; search.search(\"otters\")'", "Traceback ...httpx.HTTPStatusError: ...")
    assert len(provider.requests) == 5
