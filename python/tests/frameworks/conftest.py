import os

import pytest
from faulty_provider import Provider
from wrap_fixtures import sdk, target  # noqa: F401


@pytest.fixture(autouse=True)
def no_outside_services(monkeypatch):
    """Whatever the developer's shell says, nothing is traced, and no client finds a real key or project."""
    for name in list(os.environ):
        if name.startswith(("LANGSMITH_", "LANGCHAIN_", "GOOGLE_", "GEMINI_", "OPENAI_", "ANTHROPIC_")):
            monkeypatch.delenv(name)


@pytest.fixture
def provider():
    """Starts providers, each with the replies that it is given."""
    started = []

    def start(*replies):
        started.append(Provider(*replies))
        return started[-1]

    yield start
    for each in started:
        each.close()


@pytest.fixture
def store(tmp_path):
    return tmp_path / "ledger.db"


@pytest.fixture(params=["sync", "async"])
def driver(request):
    """Runs a LangChain runnable through its sync or its async methods."""
    from langchain_agents import Driver

    return Driver(is_async=request.param == "async")
