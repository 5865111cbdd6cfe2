"""Which variables `undaunted run` gives an agent. No request is made here."""

import json
import re
import subprocess
import sys

import pytest

OPENAI = {"OPENAI_BASE_URL", "OPENAI_API_BASE"}
ANTHROPIC = {"ANTHROPIC_BASE_URL", "ANTHROPIC_API_URL"}
ALL = OPENAI | ANTHROPIC | {"GOOGLE_GEMINI_BASE_URL"}
ELSEWHERE = "https://gateway.invalid/v1"
PRINT = "import json, os; print(json.dumps(dict(os.environ)))"


@pytest.fixture
def look(run):
    """The agent's environment, those of the SDKs' variables that lead to the proxy, and what was said."""

    def look(*arguments, **variables):
        result = run("-c", PRINT, *arguments, **variables)
        seen = json.loads(result.stdout)
        return seen, {name for name in ALL if re.fullmatch(r"http://127.0.0.1:\d+", seen.get(name, ""))}, result.stderr

    return look


def test_each_provider_gets_a_port_of_its_own_with_no_path(look):
    seen, proxied, _ = look(OPENAI_API_BASE="")
    assert proxied == ALL
    assert len({seen[name] for name in ALL}) == 3


@pytest.mark.parametrize("family", [OPENAI, ANTHROPIC], ids=["openai", "anthropic"])
def test_a_variable_is_not_set_where_it_could_hide_one_that_the_user_set(look, dead_url, family):
    for name in family:
        seen, proxied, _ = look(**{name: f"{dead_url}/v1"})
        assert proxied == (ALL - family) | {name}
        assert family & set(seen) == {name}


def test_a_url_that_cannot_be_proxied_is_left_alone_and_not_shown(look):
    url = "https://me:password-1@gateway.invalid"
    seen, proxied, said = look(OPENAI_BASE_URL=url)
    assert (seen["OPENAI_BASE_URL"], proxied) == (url, ALL - OPENAI)
    assert "calls to OPENAI_BASE_URL are not protected" in said
    assert "password-1" not in said


@pytest.mark.parametrize(
    ("file", "text", "arguments"),
    [
        (".env", f"OPENAI_API_KEY=k\nOPENAI_BASE_URL={ELSEWHERE}\n", []),
        (".env.local", f"\ufeffexport OPENAI_API_BASE = '{ELSEWHERE}'\r\n", []),
        ("app/.env", f"OPENAI_BASE_URL={ELSEWHERE}", ["app/src"]),
        ("app/prod.env", f"OPENAI_BASE_URL={ELSEWHERE}", ["--env-file=app/prod.env"]),
        ("app/PROD.ENV", f"OPENAI_API_KEY=k\rOPENAI_BASE_URL={ELSEWHERE}\r", ["--env-file=app/PROD.ENV"]),
    ],
)
def test_a_base_url_in_an_env_file_is_not_hidden(look, tmp_path, file, text, arguments):
    (tmp_path / "app/src").mkdir(parents=True)
    (tmp_path / file).write_bytes(text.encode())
    seen, proxied, said = look(*arguments)
    assert (proxied, OPENAI & set(seen)) == (ALL - OPENAI, set())
    assert f"{file} sets OPENAI_" in said


def test_a_base_url_that_the_command_sets_is_not_hidden_by_the_providers_other_variable(look):
    seen, proxied, said = look(f"OPENAI_BASE_URL={ELSEWHERE}")
    assert (proxied, OPENAI & set(seen)) == (ALL - OPENAI, set())
    assert "the command sets OPENAI_BASE_URL" in said


def test_an_env_file_that_sets_no_base_url_changes_nothing(look, tmp_path):
    (tmp_path / ".env").write_text(f"OPENAI_API_KEY=k\n# OPENAI_BASE_URL={ELSEWHERE}\nOPENAI_API_BASE=\n")
    (tmp_path / ".env.example").write_text(f"OPENAI_BASE_URL={ELSEWHERE}")
    assert look()[1] == ALL


def test_an_azure_user_is_spared_the_variable_that_breaks_langchains_azure_clients(look, tmp_path):
    assert look(AZURE_OPENAI_ENDPOINT=ELSEWHERE)[1] == ALL - {"OPENAI_API_BASE"}
    (tmp_path / ".env").write_text("AZURE_OPENAI_API_KEY=k")
    assert look()[1] == ALL - {"OPENAI_API_BASE"}


def test_an_anthropic_profile_keeps_its_own_url(look, tmp_path):
    profiles = tmp_path / ".config/anthropic/configs"
    profiles.mkdir(parents=True)
    (profiles / "work.json").write_text(json.dumps({"base_url": ELSEWHERE}))
    _, proxied, said = look()
    assert proxied == ALL - ANTHROPIC
    assert "work.json has its own base_url" in said


def test_langchains_gateway_is_not_bypassed(look):
    assert look(LANGSMITH_GATEWAY="true")[1] == set()
    assert look(LANGSMITH_GATEWAY="false")[1] == ALL


@pytest.mark.parametrize(
    ("given", "expected"),
    [
        ({}, "127.0.0.1"),
        ({"NO_PROXY": "corp.invalid"}, "corp.invalid,127.0.0.1"),
        ({"no_proxy": "corp.invalid"}, "corp.invalid,127.0.0.1"),
        ({"no_proxy": "*"}, "*"),
    ],
)
def test_both_spellings_of_no_proxy_gain_loopback_and_lose_nothing(look, given, expected):
    seen, _, _ = look(**given)
    assert seen["NO_PROXY"] == seen["no_proxy"] == expected


def test_claude_codes_tool_search_stays_on_where_the_url_leads_to_anthropic(look):
    official = "https://api.anthropic.com"
    assert look(ANTHROPIC_BASE_URL=official, ENABLE_TOOL_SEARCH="")[0]["ENABLE_TOOL_SEARCH"] == "true"
    assert look(ANTHROPIC_BASE_URL=official, ENABLE_TOOL_SEARCH="auto")[0]["ENABLE_TOOL_SEARCH"] == "auto"
    assert look(ENABLE_TOOL_SEARCH="")[0]["ENABLE_TOOL_SEARCH"] == ""


@pytest.fixture
def look_as(undaunted, configure, dead_url, tmp_path):
    """The environment of a program with this name, and what was said."""
    configure(dead_url)

    def look_as(name, *arguments):
        program = tmp_path / name
        program.write_text(f"#!{sys.executable}\n{PRINT}")
        program.chmod(0o755)
        result = subprocess.run([undaunted, "run", "--", "env", program, *arguments], capture_output=True, text=True)
        return json.loads(result.stdout), result.stderr

    return look_as


def test_gemini_cli_is_spared_the_variable_unless_its_settings_say_how_to_sign_in(look_as, tmp_path):
    seen, said = look_as("gemini")
    assert "GOOGLE_GEMINI_BASE_URL" not in seen and "selectedType" in said
    assert "GOOGLE_GEMINI_BASE_URL" in look_as("agent", "--provider", "gemini")[0]
    (tmp_path / ".gemini").mkdir()
    (tmp_path / ".gemini/settings.json").write_text('{"security": {"auth": {"selectedType": "gemini-api-key"}}}')
    assert "GOOGLE_GEMINI_BASE_URL" in look_as("gemini")[0]


def test_a_user_of_codex_is_told_that_it_ignores_the_variable(look_as):
    assert "Codex ignores OPENAI_BASE_URL" in look_as("codex", "exec", "hi")[1]
    assert "Codex" not in look_as("codex", "-c", "openai_base_url=x")[1]
