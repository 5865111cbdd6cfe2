import pytest


@pytest.fixture(autouse=True)
def private_ledger(tmp_path, monkeypatch):
    """Keeps the default store out of the home directory, and each test's writes apart."""
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "state"))
