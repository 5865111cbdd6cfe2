"""Each test makes the same call twice: straight to a mock provider, and to it through `undaunted run`."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

sys.path.append(str(Path(__file__).parents[1] / "sdk"))

POLICY = '[policy]\nmax_retries = 2\ninitial_delay = "1ms"\njitter = "none"\n'
VARIABLES = {"openai": "OPENAI_BASE_URL", "anthropic": "ANTHROPIC_BASE_URL", "gemini": "GOOGLE_GEMINI_BASE_URL"}
AGENT = "import json, os, sys; print(json.dumps(dict(os.environ)), flush=True); sys.stdin.read()"


@pytest.fixture(autouse=True)
def clean_environment(monkeypatch, tmp_path):
    """No key, base URL, profile or proxy of the developer's reaches an SDK or a child."""
    ours = ("OPENAI_", "ANTHROPIC_", "GOOGLE_", "GEMINI_", "AZURE_", "LANGSMITH_", "UNDAUNTED_", "XDG_")
    for name in list(os.environ):
        if name.startswith(ours) or name.upper().endswith("_PROXY"):
            monkeypatch.delenv(name)
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def under_run(undaunted, tmp_path):
    """Starts `undaunted run` with every route leading to one URL, and gives the base URLs that its agent was given."""
    agents = []

    def start(url):
        routes = "".join(f'[routes.{name}]\ntargets = [{{ url = "{url}" }}]\n' for name in VARIABLES)
        (tmp_path / "undaunted.toml").write_text(POLICY + routes)
        command = [undaunted, "run", "--quiet", "--", sys.executable, "-c", AGENT]
        agents.append(subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True))
        environment = json.loads(agents[-1].stdout.readline())
        return {route: environment[variable] for route, variable in VARIABLES.items()}

    yield start
    for agent in agents:
        agent.communicate()
