import json
import subprocess
import sys
from pathlib import Path

import pytest

SCORER = Path(__file__).parents[2] / "benchmarks" / "classification.py"
THROTTLED = 'HTTP/2 429 \nretry-after: 90\ncontent-type: application/json\n\n{"error": {"message": "Easy."}}\n'
EXPLAINED = """\
kind      rate_limited
action    retry: try the same target again
wait      1m 30s
delivery  refused: it did not take effect
why       status 429
"""


@pytest.fixture
def explain(undaunted, tmp_path):
    def run(*args, stdin=""):
        command = [undaunted, "explain", *args]
        return subprocess.run(command, input=stdin, capture_output=True, encoding="utf-8", cwd=tmp_path)

    return run


@pytest.mark.parametrize("bom", ["", "\ufeff"])
@pytest.mark.parametrize("newline", ["\n", "\r\n"])
@pytest.mark.parametrize(
    "earlier",
    [
        "",
        "HTTP/1.1 100 Continue\n\n",
        "HTTP/1.1 200 Connection established\n\nHTTP/1.1 307 Temporary Redirect\nLocation: /b\nRetry-After: 1\n\n",
    ],
)
def test_the_last_response_in_a_file_is_explained_however_it_was_saved(explain, tmp_path, bom, newline, earlier):
    file = tmp_path / "response.txt"
    file.write_bytes((bom + earlier + THROTTLED).replace("\n", newline).encode())
    assert explain(file).stdout == EXPLAINED


def test_with_no_file_it_reads_standard_input(explain):
    assert explain(stdin=THROTTLED).stdout == EXPLAINED
    assert explain("-", stdin="HTTP/1.1 200 OK").stdout.startswith("kind      ok\n")


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "status line"),
        ('{"error": "x"}', "status line"),
        ('HTTP/2 429\n{"error": "x"}', "blank line"),
        ("HTTP/2 429\r\r{}", "CR alone"),
    ],
)
def test_what_is_not_a_response_is_refused_with_the_cause(explain, text, cause):
    result = explain(stdin=text)
    assert (result.returncode, result.stdout) == (1, "")
    assert cause in " ".join(result.stderr.replace("│", "").split())


def test_a_missing_file_is_named(explain):
    result = explain("no-such-response.txt")
    assert result.returncode == 1
    assert "no-such-response.txt" in result.stderr


def test_each_json_line_gets_a_line_and_a_bad_one_is_named(explain):
    lines = [
        json.dumps({"status": 503, "headers": {"Retry-After": 2}, "body": ""}),
        json.dumps({"status": 429, "body": {"error": {"code": "insufficient_quota"}}}),
        json.dumps({"headers": {}}),
        json.dumps({"status": 200, "headers": None, "body": None}),
    ]
    result = explain("--jsonl", stdin="\ufeff" + "\r\n".join(lines) + "\r\n\r\n")
    first, second, bad, last = map(json.loads, result.stdout.splitlines())
    assert first == {"kind": "overloaded", "action": "retry", "wait_ms": 2000}
    assert second == {"kind": "quota_exhausted", "action": "switch", "wait_ms": None}
    assert last == {"kind": "ok", "action": "none", "wait_ms": None}
    assert bad["error"].startswith("line 3: missing field `status`")
    assert result.returncode == 1
    assert "line 3" in result.stderr


@pytest.mark.parametrize(("mislabelled", "exit_code"), [(2, 0), (3, 1)])
def test_the_scorer_fails_under_98_percent(undaunted, tmp_path, mislabelled, exit_code):
    expect = {"kind": "auth", "action": "stop", "wait_ms": None}
    statuses = [500] * mislabelled + [401] * (100 - mislabelled)
    file = tmp_path / "labelled.jsonl"
    file.write_text("".join(json.dumps({"status": status, "expect": expect}) + "\n" for status in statuses))
    result = subprocess.run([sys.executable, SCORER, file, "--binary", undaunted], capture_output=True, text=True)
    assert f"{100 - mislabelled} of 100 right" in result.stdout
    assert result.returncode == exit_code


UNFAMILIAR = 'HTTP/2 400\n\n{"error": {"code": 7001, "message": "The flux is off today."}}'


def test_it_says_when_no_rule_matched(explain):
    assert "action    switch" in explain(stdin=UNFAMILIAR).stdout
    assert "no rule matched" in explain(stdin=UNFAMILIAR).stdout
    assert json.loads(explain("--jsonl", stdin='{"status": 400, "body": "The flux is off."}').stdout)["guessed"]


@pytest.mark.parametrize(("name", "flags"), [("undaunted.toml", []), ("other.toml", ["--config", "other.toml"])])
def test_it_applies_the_rules_of_the_configuration(explain, tmp_path, name, flags):
    (tmp_path / name).write_text('[[rules]]\ncode = 7001\nkind = "overloaded"\n')
    said = explain(*flags, stdin=UNFAMILIAR).stdout
    assert said.startswith("kind      overloaded\naction    retry")
    assert "your rule 1" in said and "no rule matched" not in said


def test_a_bad_rule_is_refused_with_the_cause(explain, tmp_path):
    (tmp_path / "undaunted.toml").write_text('[[rules]]\nkind = "overloaded"\n')
    result = explain(stdin=UNFAMILIAR)
    assert result.returncode != 0
    assert "rule 1 matches nothing" in result.stderr


def test_a_page_under_a_200_is_a_failure_only_as_the_response_to_a_generation(explain):
    page = "HTTP/2 200\n\n<html>Sign in</html>"
    assert explain(stdin=page).stdout.startswith("kind      ok\n")
    assert explain("--generation", stdin=page).stdout.startswith("kind      server_error\n")
