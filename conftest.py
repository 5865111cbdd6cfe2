"""What every Python test has."""

import pytest
from undaunted import _native


@pytest.fixture(autouse=True)
def forgotten_gates():
    """A gate is named by its target's address, and the system reuses ports, so no test may inherit another's."""
    _native.isolate_gates(False)
