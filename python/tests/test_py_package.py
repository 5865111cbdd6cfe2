"""What comes with the package, and what importing it loads."""

import pytest
import undaunted
from py_support import output_of, start_python, start_script


def test_the_package_imports_only_the_standard_library():
    script = """
        import sys
        before = set(sys.modules)
        import undaunted
        undaunted.classify(KeyError())
        print(*{name.partition(".")[0] for name in sys.modules.keys() - before} - sys.stdlib_module_names)
    """
    assert output_of(start_script(script)) == "undaunted\n"


@pytest.mark.parametrize(("module", "absent"), [("langchain", "google.adk"), ("adk", "langchain_core")])
def test_a_framework_is_imported_only_by_its_own_module(module, absent):
    assert output_of(start_script(f"import sys, undaunted.{module}; print({absent!r} in sys.modules)")) == "False\n"


def test_the_package_carries_the_command():
    assert output_of(start_python("-m", "undaunted", "--version")) == f"undaunted {undaunted.__version__}\n"
    assert start_python("-m", "undaunted", "no-such-command").wait() == 2
