"""Options that pick tools out by name."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from fnmatch import fnmatchcase
from typing import TypeVar

from undaunted._options import listed

T = TypeVar("T")


def name_of(tool: object) -> str:
    name = tool if isinstance(tool, str) else getattr(tool, "name", None) or getattr(tool, "__name__", None)
    if not isinstance(name, str):
        raise TypeError(f"expected a tool or its name, not {tool!r}")
    return name


def fallbacks_by_tool(option: str, fallbacks: Mapping[str, Iterable[T]] | None) -> dict[str, list[T]]:
    if not isinstance(fallbacks, Mapping | None):
        raise TypeError(f"`{option}` must map a tool's name to a list of tools, not be a {type(fallbacks).__name__}")
    by_name = {name_of(tool): others for tool, others in (fallbacks or {}).items()}
    return {name: listed(f"{option}[{name!r}]", others, "tools") for name, others in by_name.items()}


class Names:
    """A selection of tools, given as tools, names or glob patterns."""

    def __init__(self, option: str, tools: Iterable[object] | str) -> None:
        given = [tools] if isinstance(tools, str) else listed(option, tools, "tools, names or globs")
        self._patterns = [name_of(tool) for tool in given]
        self.spelt_out = [tool for tool in given if isinstance(tool, str) and set(tool).isdisjoint("*?[")]

    def __contains__(self, name: str) -> bool:
        return any(fnmatchcase(name, pattern) for pattern in self._patterns)
