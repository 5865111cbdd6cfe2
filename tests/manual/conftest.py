import sys
from pathlib import Path

import pytest
from manual_reader import Reader

sys.path += [str(Path(__file__).parents[1] / suite) for suite in ("fleet", "sdk")]


@pytest.fixture
def provider():
    from sdk_upstream import Upstream

    with Upstream() as upstream:
        yield upstream


@pytest.fixture
def reader(tmp_path, undaunted, provider):
    with Reader(tmp_path, undaunted, elsewhere=provider.url) as reader:
        yield reader
