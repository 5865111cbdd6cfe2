"""The pytest plugin. It adds a fixture, and changes nothing for a test that does not ask for it."""

from __future__ import annotations

from collections.abc import Iterator

import pytest

from undaunted._testing import isolated


@pytest.fixture
def fresh_undaunted() -> Iterator[None]:
    """Gives the test fresh gates, and an empty ledger in memory in place of every `store`."""
    with isolated():
        yield
