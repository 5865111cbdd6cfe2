import contextlib
import os
import shutil
import sys
from pathlib import Path

import pytest

sys.path += [str(Path(__file__).parent.parent / suite) for suite in ("fleet", "sdk")]

from fleet_parts import Redis
from operating_parts import Collector, Proxy
from sdk_upstream import Upstream


@pytest.fixture(autouse=True)
def clean_environment(monkeypatch, tmp_path):
    """No key, collector, ledger or proxy of the developer's is used."""
    for name in list(os.environ):
        if name.startswith(("OTEL_", "OPENAI_", "ANTHROPIC_", "GOOGLE_", "GEMINI_")) or name.upper().endswith("_PROXY"):
            monkeypatch.delenv(name)
    monkeypatch.delenv("UNDAUNTED_TOKEN", raising=False)
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path))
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
def collector():
    with Collector() as server:
        yield server


@pytest.fixture
def redis(tmp_path):
    if not shutil.which("redis-server") and "CI" not in os.environ:
        pytest.skip("redis-server is not installed")
    with Redis(tmp_path) as server:
        yield server


@pytest.fixture
def serve(undaunted, tmp_path):
    """Starts `undaunted serve` on a configuration's text."""
    with contextlib.ExitStack() as stack:
        yield lambda config, *flags, **variables: stack.enter_context(
            Proxy(undaunted, tmp_path, config, flags, variables)
        )
