"""The tools that options name. A misspelt name would leave a write without the protection that was meant for it."""

from __future__ import annotations

import warnings
from collections.abc import Collection, Iterable, Mapping

from undaunted._spelling import nearest, quoted, suggestion


class Mentions:
    """Each option's tool names, as far as they have yet to be matched with a tool."""

    def __init__(self, by_option: Mapping[str, Iterable[str]]) -> None:
        self._open = [(option, name) for option, names in by_option.items() for name in names]

    def require(self, tools: Collection[str]) -> None:
        """For when `tools` are all that there will be."""
        for option, name in self._open:
            if name not in tools and option != "safe":
                raise ValueError(_unmatched(option, name, tools))
        self.review(tools)

    def review(self, tools: Collection[str]) -> None:
        """For when other tools may come later, or belong to another agent. Only the first review can warn."""
        if not tools:
            return
        mentions, self._open = self._open, []
        for option, name in mentions:
            # Agents often share one `safe` list, and a name too many in it endangers nothing.
            if name not in tools and (option != "safe" or nearest(name, tools)):
                warnings.warn(
                    f"{_unmatched(option, name, tools)} Ignore this if the tool is another agent's, or comes later",
                    stacklevel=1,
                )


def _unmatched(option: str, name: str, tools: Collection[str]) -> str:
    # What is nearest to `get_user` may be `set_user`, and nobody should be advised to call that safe.
    ending = suggestion(None if option == "safe" else nearest(name, tools)) or "."
    return f"`{option}` names `{name}`, which is not among the tools ({quoted(sorted(tools))}){ending}"
