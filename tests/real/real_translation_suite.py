"""Anthropic's and Google's SDKs finish a streamed, tool-using run on a real server's Chat Completions.

Their primary is a mock that makes the tool calls, which so small a model cannot, and then dies. The real server is
given that history, and the tools, in translation. `scripts/test-real` runs this file.
"""

import json
import subprocess
import sys
from pathlib import Path

import pytest
from real_processes import ModelServer

sys.path.insert(0, str(Path(__file__).parent.parent / "translation"))
from sdk_agents import AGENTS
from strict_provider import Provider

pytestmark = pytest.mark.timeout(600)


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    server = ModelServer(tmp_path_factory.mktemp("server") / "server.log")
    server.start()
    yield server
    server.kill()


@pytest.mark.parametrize("api", ["messages", "gemini"])
def test_a_run_whose_primary_dies_is_finished_by_the_real_server(api, server, undaunted, tmp_path):
    route = AGENTS[api].route
    with Provider(api) as primary:
        primary.faults, primary.fault = [None], (503, "The service is unavailable.")
        fallback = f'url = "{server.url}", dialect = "openai", api = "chat", model = "real"'
        targets = f'targets = [{{ url = "{primary.url}" }}, {{ {fallback} }}]'
        (tmp_path / "undaunted.toml").write_text(f"[routes.{route}]\n{targets}\npolicy.max_retries = 0\n")
        command = [undaunted, "serve", "--listen", "127.0.0.1:0", "--reports", "reports.jsonl"]
        with subprocess.Popen(
            command, cwd=tmp_path, env={"HOME": str(tmp_path)}, stdout=subprocess.PIPE, text=True
        ) as proxy:
            try:
                agent, pieces = AGENTS[api](f"{proxy.stdout.readline().split()[-1]}/{route}"), []
                agent.stop_sequences = ["."]
                assert agent.ask("Double 21.").strip()
                agent.on_text = lambda: pieces.append(None)
                assert "Paris" in agent.ask("What is the capital of France?")
            finally:
                proxy.terminate()
    assert (agent.ran, len(pieces) > 1, min(agent.tokens) > 0) == ([21], True, True)
    last = json.loads((tmp_path / "reports.jsonl").read_text().splitlines()[-1])
    assert (last["outcome"], last["attempts"][-1]["changes"][0].endswith("to Chat Completions")) == ("success", True)
