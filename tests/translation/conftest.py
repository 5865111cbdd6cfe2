import contextlib
import json
import os
import subprocess
import sys

import pytest
from strict_provider import Provider

# Each call begins at the primary, and leaves a target after one failure and one repair.
POLICY = '[policy]\nmax_retries = 2\ninitial_delay = "1ms"\nswitch_after = "0s"\nfailure_threshold = 1000\n'


@pytest.fixture(autouse=True)
def clean_environment(monkeypatch, tmp_path):
    """No key, base URL, profile or proxy of the developer's reaches an SDK or a child."""
    for name in os.environ.keys() - {"PATH", "PYTHONPATH", "PYTEST_CURRENT_TEST"}:
        monkeypatch.delenv(name)
    for name, value in {"HOME": str(tmp_path), "OWN_KEY": "own-key", "AWS_EC2_METADATA_DISABLED": "true"}.items():
        monkeypatch.setenv(name, value)
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def cleanup():
    with contextlib.ExitStack() as stack:
        yield stack


@pytest.fixture
def provider(cleanup):
    return lambda api: cleanup.enter_context(Provider(api))


@pytest.fixture
def configure(tmp_path):
    """Every default route gets these targets, so that none leads to a real provider."""

    def write(*targets, route="", top=POLICY):
        tables = ", ".join(f"{{ {target} }}" for target in targets)
        routes = [f"[routes.{name}]\ntargets = [{tables}]\n{route}\n" for name in ("openai", "anthropic", "gemini")]
        (tmp_path / "undaunted.toml").write_text("\n".join([top, *routes]))

    return write


@pytest.fixture
def serve(undaunted, configure, cleanup):
    """Starts the proxy, and returns its URL."""

    def start(*targets, **settings):
        configure(*targets, **settings)
        command = [undaunted, "serve", "--listen", "127.0.0.1:0", "--workers", "1", "--reports", "reports.jsonl"]
        proxy = cleanup.enter_context(subprocess.Popen(command, stdout=subprocess.PIPE, text=True))
        cleanup.callback(proxy.kill)
        return proxy.stdout.readline().split()[-1]

    return start


@pytest.fixture
def run(undaunted, cleanup, monkeypatch):
    """Starts `undaunted run`, and gives this process the variables that its agent would have had."""

    def start(*flags, **variables):
        agent = "import json, os; print(json.dumps(dict(os.environ)), flush=True); input()"
        command = [undaunted, "run", "--reports", "reports.jsonl", *flags, "--", sys.executable, "-S", "-c", agent]
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        process = cleanup.enter_context(subprocess.Popen(command, env={**os.environ, **variables}, text=True, **pipes))
        given = process.stdout.readline()
        assert given, process.stderr.read()
        cleanup.callback(lambda: process.poll() is None and process.communicate("\n"))
        for name, value in json.loads(given).items():
            monkeypatch.setenv(name, value)
        return process

    return start


@pytest.fixture
def reports(tmp_path):
    """The first `count` reports. The last may be written just after the client has its answer."""

    def read(count):
        while len(lines := (tmp_path / "reports.jsonl").read_text().split("\n")[:-1]) < count:
            os.sched_yield()
        return [json.loads(line) for line in lines[:count]]

    return read
