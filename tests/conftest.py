"""End-to-end tests drive the built `undaunted` command with real SDKs, on loopback."""

import os
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent


@pytest.fixture(scope="session")
def undaunted():
    path = Path(os.environ.get("UNDAUNTED_BIN", ROOT / "target/debug/undaunted"))
    assert path.exists(), f"{path} is missing: run `cargo build` first"
    return str(path)
