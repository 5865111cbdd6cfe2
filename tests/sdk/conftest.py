import contextlib
import json
import os
import socket
import subprocess
import sys

import pytest
from sdk_clients import CLIENTS
from sdk_upstream import Upstream

ROUTES = ("openai", "anthropic", "gemini")
QUICK = '[policy]\nmax_retries = 2\ninitial_delay = "1ms"\njitter = "none"\n'


@pytest.fixture(autouse=True)
def clean_environment(monkeypatch, tmp_path):
    """No key, base URL, profile or proxy of the developer's reaches an SDK or a child."""
    ours = ("OPENAI_", "ANTHROPIC_", "GOOGLE_", "GEMINI_", "AZURE_", "LANGSMITH_", "UNDAUNTED_", "SSL_CERT_", "XDG_")
    for name in list(os.environ):
        if name.startswith(ours) or name.upper().endswith("_PROXY"):
            monkeypatch.delenv(name)
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def primary():
    with Upstream() as upstream:
        yield upstream


@pytest.fixture
def fallback():
    with Upstream() as upstream:
        yield upstream


@pytest.fixture
def dead_url():
    """Bound but not listening, so it refuses connections and nothing else can take it."""
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        yield f"http://127.0.0.1:{unused.getsockname()[1]}"


@pytest.fixture(params=CLIENTS, ids=lambda client: client.__name__)
def sdk(request):
    return request.param


@pytest.fixture(params=[False, True], ids=["whole", "stream"])
def stream(request):
    return request.param


@pytest.fixture
def configure(tmp_path):
    """Writes undaunted.toml, giving every default route these targets: each a URL, or a URL and further keys."""

    def write(*targets, route="", top=QUICK):
        pairs = [(target, "") if isinstance(target, str) else (target[0], f", {target[1]}") for target in targets]
        tables = ", ".join(f"{{ url = {json.dumps(url)}{keys} }}" for url, keys in pairs)
        routes = "".join(f"[routes.{name}]\ntargets = [{tables}]\n{route}\n" for name in ROUTES)
        (tmp_path / "undaunted.toml").write_text(f"{top}\n{routes}")

    return write


@pytest.fixture
def run(undaunted, configure, primary):
    """Runs Python under `undaunted run`, with every route leading to `primary` unless configured again."""
    configure(primary.url)

    def finish(*arguments, flags=(), **variables):
        command = [undaunted, "run", *flags, "--", sys.executable, *arguments]
        return subprocess.run(command, env={**os.environ, **variables}, capture_output=True, text=True)

    return finish


@pytest.fixture
def serve(undaunted, configure):
    """Starts `undaunted serve`, and returns a function that connects an SDK to it."""
    with contextlib.ExitStack() as stack:

        def start(*targets, flags=(), **settings):
            configure(*targets, **settings)
            command = [undaunted, "serve", "--listen", "127.0.0.1:0", "--workers", "1", *flags]
            proxy = stack.enter_context(subprocess.Popen(command, stdout=subprocess.PIPE, text=True))
            stack.callback(proxy.kill)
            url = proxy.stdout.readline().split()[-1]

            def connect(sdk, **options):
                return sdk(f"{url}/{sdk.route}", **options)

            connect.url = url
            return connect

        yield start
