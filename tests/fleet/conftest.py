import os
import shutil

import pytest
from fleet_parts import Redis


@pytest.fixture
def redis(tmp_path):
    if not shutil.which("redis-server") and "CI" not in os.environ:
        pytest.skip("redis-server is not installed")
    with Redis(tmp_path) as server:
        yield server
