"""Each adapter keeps its framework's private names in `_private.py`, which says so if one is missing."""

import ast
import runpy
from pathlib import Path

import pytest
import undaunted

PACKAGE = Path(undaunted.__file__).parent


def is_private(name):
    return name.startswith("_") and not name.endswith("__")


@pytest.mark.parametrize("adapter", ["adk", "langchain"])
def test_no_other_file_uses_a_private_name_of_the_framework(adapter):
    trees = [ast.parse(path.read_text()) for path in (PACKAGE / adapter).glob("*.py") if path.name != "_private.py"]
    nodes = [node for tree in trees for node in ast.walk(tree)]
    imports = [node for node in nodes if isinstance(node, ast.ImportFrom) and not node.module.startswith("undaunted")]
    imported = {name for node in imports for name in [*node.module.split("."), *(each.name for each in node.names)]}
    attributes = [node for node in nodes if isinstance(node, ast.Attribute)]
    ours = {node.attr for node in attributes if isinstance(node.ctx, ast.Store)}
    ours |= {node.name for node in nodes if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef)}
    assert sorted(filter(is_private, imported | ({node.attr for node in attributes} - ours))) == []


@pytest.mark.parametrize(
    ("adapter", "name", "package"),
    [
        ("adk", "google.adk.workflow._errors.NodeInterruptedError", "google-adk"),
        ("adk", "google.adk.tools.base_tool.BaseTool._get_declaration", "google-adk"),
        ("langchain", "langchain_core.tools.base._handle_tool_error", "langchain-core"),
        ("langchain", "langgraph._internal._scratchpad.PregelScratchpad.interrupt_counter", "langgraph"),
    ],
)
def test_a_release_that_lacks_one_fails_with_its_name_and_what_to_install(monkeypatch, adapter, name, package):
    __import__(f"undaunted.{adapter}")
    monkeypatch.delattr(name)
    message = rf"undaunted\.{adapter} needs `.*{name.rpartition('.')[2]}`, which {package} \d.* install '{package}=="
    with pytest.raises(ImportError, match=message):
        runpy.run_path(str(PACKAGE / adapter / "_private.py"))
