"""Imports point one way, within a folder too."""

import ast
import graphlib
import re
from collections import defaultdict
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
RUST_ROOTS = [path.parent for pattern in ("crates/*/src", "python/src") for path in ROOT.glob(f"{pattern}/lib.rs")]


def expand(tree):
    """The paths that a `use` tree such as `a::{b, c::{d, e}}` names."""
    while group := re.search(r"([\w:]*)\{([^{}]*)\}", tree):
        items = ",".join(group[1] + item.strip() for item in group[2].split(",") if item.strip())
        tree = tree[: group.start()] + items + tree[group.end() :]
    return [tuple(item.split(" as ")[0].strip().split("::")) for item in tree.split(",")]


def rust_imports(root):
    """Each module, with the paths that it imports. What the crate's root only re-exports is followed to its source."""
    imports = {}
    for path in root.rglob("*.rs"):
        module = tuple(part for part in path.relative_to(root).with_suffix("").parts if part not in ("mod", "lib"))
        if "tests" in module or module == ("main",):
            continue
        source = path.read_text(encoding="utf-8").split("#[cfg(test)]\nmod tests {")[0]
        paths = [it for tree in re.findall(r"^(?:pub\S* )?use ([^;]*);", source, re.MULTILINE) for it in expand(tree)]
        imports[module] = [absolute(module, path) for path in paths]
    exported = {path[-1]: path for path in imports.pop(())}
    return {module: [exported.get(path[0], path) for path in paths] for module, paths in imports.items()}


def absolute(module, path):
    if path[0] == "crate":
        return path[1:]
    ups = path.count("super")
    return module[: len(module) - ups] + tuple(part for part in path[ups:] if part != "self")


def python_imports():
    """Only those that run when a module is imported."""
    root, imports = ROOT / "python", {}
    for path in (root / "undaunted").rglob("*.py"):
        module = tuple(part for part in path.relative_to(root).with_suffix("").parts if part != "__init__")
        statements = [it for it in ast.parse(path.read_text(encoding="utf-8")).body if isinstance(it, ast.ImportFrom)]
        imports[module] = [(*(it.module or "").split("."), name.name) for it in statements for name in it.names]
    return imports | {("undaunted", "_native"): []}


def circles(imports):
    """Compares each folder's own file, its other files and its subfolders, each as a whole."""
    folders = defaultdict(lambda: defaultdict(set))
    for module, paths in imports.items():
        for path in paths:
            target = next((path[:n] for n in range(len(path), 0, -1) if path[:n] in imports), module)
            shared = next((n for n, (a, b) in enumerate(zip(module, target, strict=False)) if a != b), None)
            shared = min(len(module), len(target)) if shared is None else shared
            if target != module:
                folders[module[:shared]]["::".join(module[: shared + 1])].add("::".join(target[: shared + 1]))
    for graph in folders.values():
        try:
            graphlib.TopologicalSorter(graph).prepare()
        except graphlib.CycleError as error:
            yield " <- ".join(error.args[1])


@pytest.mark.parametrize("root", RUST_ROOTS, ids=lambda root: root.parent.name)
def test_no_rust_folder_has_an_import_circle(root):
    assert list(circles(rust_imports(root))) == []


def test_no_python_package_has_an_import_circle():
    assert list(circles(python_imports())) == []


def test_a_circle_through_a_folder_s_own_file_is_found():
    imports = {("gate",): [("gate", "pace", "Pace")], ("gate", "pace"): [("gate", "Gate")]}
    assert len(list(circles(imports))) == 1
