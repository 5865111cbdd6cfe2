import pytest
import undaunted
from py_support import Caller, FaultyServer


@pytest.fixture(autouse=True)
def private_ledger(tmp_path, monkeypatch):
    """Keeps the default store out of the home directory, and each test's writes apart."""
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "state"))


@pytest.fixture(params=["sync", "async"])
def caller(request):
    """Runs a test once with plain functions and once with coroutines."""
    return Caller(is_async=request.param == "async")


@pytest.fixture
def no_waiting():
    with undaunted.set_testing(True):
        yield


@pytest.fixture
def faulty_server():
    with FaultyServer() as server:
        yield server
