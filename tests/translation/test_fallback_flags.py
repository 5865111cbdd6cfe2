"""`run --fallback` and `check --probe`."""

import subprocess

import pytest
from sdk_agents import Chat
from strict_provider import APIS


def test_fallbacks_need_no_file_and_are_tried_in_order(provider, run):
    primary, claude, gemini = provider("chat"), provider("messages"), provider("gemini")
    primary.fault = claude.fault = (429, "You exceeded your current quota, please check your plan.")
    urls = {"OPENAI_BASE_URL": primary.url, "ANTHROPIC_BASE_URL": claude.url, "GOOGLE_GEMINI_BASE_URL": gemini.url}
    run(
        "--fallback",
        "anthropic/claude-x",
        "--fallback",
        "gemini/gemini-x",
        ANTHROPIC_API_KEY="a",
        GEMINI_API_KEY="g",
        **urls,
    )
    assert Chat(None).ask("1?") == "They are 2."
    assert (claude.requests[0].body["model"], claude.requests[0].headers["x-api-key"]) == ("claude-x", "a")
    assert ("/gemini-x:" in gemini.requests[0].path, gemini.requests[0].headers["x-goog-api-key"]) == (True, "g")


@pytest.mark.parametrize(
    ("fallback", "advice"),
    [("anthropic/claude-x", "set ANTHROPIC_API_KEY"), ("claude-x", "such as"), ("acme/x", "must be openai")],
)
def test_a_fallback_that_cannot_work_stops_the_run_before_it_starts(undaunted, fallback, advice):
    ended = subprocess.run(
        [undaunted, "run", "--fallback", fallback, "--", "echo", "ran"], capture_output=True, text=True
    )
    assert (ended.returncode != 0, ended.stdout, advice in ended.stderr) == (True, "", True)


def test_a_probe_asks_each_target_once_and_names_the_broken_one(undaunted, provider, configure):
    targets = [provider(api) for api in APIS]
    configure(*(f'name = "{target.api}", {target.target()}' for target in targets))

    def check(*flags):
        return subprocess.run([undaunted, "check", *flags], capture_output=True, text=True)

    assert (check().returncode, [target.requests for target in targets]) == (0, [[]] * 4)
    healthy = check("--probe")
    assert (healthy.returncode, healthy.stdout.count("ok in")) == (0, 4), healthy.stdout
    assert [(len(target.requests), target.refusals) for target in targets] == [(1, [])] * 4

    targets[2].fault = (401, "invalid x-api-key own-key")
    broken = check("--probe")
    assert (broken.returncode, "own-key" in broken.stdout) == (1, False)
    assert "messages  FAILED: auth (401): invalid x-api-key $OWN_KEY" in broken.stdout
