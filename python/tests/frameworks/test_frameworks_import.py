import subprocess
import sys

import pytest


@pytest.mark.parametrize(
    ("module", "absent"),
    [
        ("undaunted", "langchain_core"),
        ("undaunted", "google.adk"),
        ("undaunted.langchain", "google.adk"),
        ("undaunted.adk", "langchain_core"),
    ],
)
def test_a_framework_is_imported_only_by_its_own_module(module, absent):
    code = f"import sys; sys.path[:] = {sys.path!r}; import {module}; print({absent!r} in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "False"
