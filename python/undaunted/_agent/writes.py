"""How a framework's tool call becomes a write: its key, its scope, its labels and its check."""

from __future__ import annotations

import re
import warnings
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import Any, NoReturn, TypeAlias

from undaunted._agent.selection import name_of
from undaunted._driver import Write
from undaunted._naming import as_name
from undaunted._options import DEFAULT, Default, check_labels, check_store
from undaunted._policy import Duration, seconds
from undaunted._signatures import ArgumentFunction, NotAnArgument, Schema
from undaunted._spelling import quoted
from undaunted._stores import Location

PerTool: TypeAlias = Mapping[str, Callable[..., Any]]
OneScope: TypeAlias = str | Callable[..., object] | Default
Scope: TypeAlias = OneScope | Mapping[str, OneScope]
Labels: TypeAlias = Mapping[str, object] | Callable[..., Mapping[str, object]]

_RANDOM_ID = re.compile(r"([a-z0-9]+[_-])*([A-Za-z0-9]{20,}|[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12})")
# As long as the ledger keeps a write in doubt.
_UNTIL_SETTLED = 30 * 24 * 3600.0


def is_unique(call_id: str) -> bool:
    """Whether a provider's id names one call for good. Some count their calls instead, anew in each response or run."""
    return bool(_RANDOM_ID.fullmatch(call_id))


class MissingArgument(Exception):
    """The model left out an argument that the write's key is made from. The message is for the model."""


class _Arguments(dict[str, Any]):
    """As the model gave them: the framework has not checked them yet."""

    def __missing__(self, name: str) -> NoReturn:
        raise MissingArgument(f"Error: the tool was not run, because it needs the argument `{name}`.")


@dataclass(frozen=True, kw_only=True)
class ToolUse:
    """One call that a model has made, as its framework knows it."""

    name: str
    arguments: dict[str, Any]
    schema: Schema
    conversation: str
    call_id: str | None
    made_at: float | None
    labels: Mapping[str, object]
    context: Mapping[str, Any]
    """What a `scope` or `labels` function may ask for by name."""
    may_have_waited: bool = False
    """Whether it has no `made_at`, and yet may have waited days for an approval."""


class WriteRules:
    """What the user has declared about the identity of an agent's writes."""

    def __init__(
        self,
        *,
        key: PerTool | None,
        verify: PerTool | None,
        scope: Scope | None,
        labels: Labels | None,
        store: Location | None,
        unknown_hold: Duration | None,
        keep_for: Duration | None,
    ) -> None:
        check_store(store)
        check_labels(labels)
        self.store = store
        self.key = _per_tool("key", key)
        self.verify = _per_tool("verify", verify)
        by_tool = scope if isinstance(scope, Mapping) else {}
        self.scope = {name_of(tool): _scope(each) for tool, each in by_tool.items()}
        self._common_scope = None if scope is None or isinstance(scope, Mapping) else _scope(scope)
        self._labels = ArgumentFunction("labels", labels) if callable(labels) else labels or {}
        self._unknown_hold = None if unknown_hold is None else seconds("unknown_hold", unknown_hold)
        self._keep_for = None if keep_for is None else seconds("keep_for", keep_for)
        if self._common_scope is None and (unscoped := [name for name in self.key if name not in self.scope]):
            warnings.warn(
                f"the `key` of {quoted(unscoped)} has no `scope`, so it names one write only within a conversation, "
                'and a new chat can repeat it. Pass a name such as scope="shop", a function that gives one, or '
                "scope=undaunted.DEFAULT if one conversation is what you mean",
                stacklevel=3,
            )

    def write(self, use: ToolUse, *, encode: Callable[[Any], str], decode: Callable[[str], Any]) -> Write:
        name, arguments = use.name, _Arguments(use.arguments)
        # "" as a key would make all such calls one write.
        key = (as_name("key", self.key[name](arguments, use.schema)) or None) if name in self.key else None
        scope = self._scope_of(use, has_key=key is not None)
        hold = _UNTIL_SETTLED if use.may_have_waited and self._unknown_hold is None else self._unknown_hold
        return Write(
            name,
            use.arguments,
            key=key,
            scope=use.conversation if scope is None else f"scope {scope}",
            # Two conversations may number their calls alike.
            call_id=use.call_id if scope is None or use.call_id is None else f"{use.conversation} {use.call_id}",
            store=self.store,
            verify=partial(self.verify[name], use.arguments, use.schema) if name in self.verify else None,
            encode=encode,
            decode=decode,
            unknown_hold=hold,
            keep_for=self._keep_for,
            made_at=use.made_at,
            labels={**use.labels, **self._labels_of(use)},
        )

    def _scope_of(self, use: ToolUse, *, has_key: bool) -> str | None:
        """`None` is the conversation."""
        # A scope that was chosen for keys must not make two customers' like calls of another tool one write.
        scope = self.scope.get(use.name) or (self._common_scope if has_key or not self.key else None)
        if not isinstance(scope, ArgumentFunction):
            return scope if isinstance(scope, str) else None
        answer = scope(_Arguments(use.arguments), use.schema, context=use.context)
        if answer is DEFAULT:
            return None
        if not (name := as_name("scope", answer)):
            raise ValueError(f"`scope` gave {answer!r} for `{use.name}`, which was not run: it must give a name")
        return name

    def _labels_of(self, use: ToolUse) -> Mapping[str, object]:
        if isinstance(self._labels, Mapping):
            return self._labels
        # One function serves every tool, and some lack the argument that it reads.
        with suppress(MissingArgument, NotAnArgument):
            return self._labels(_Arguments(use.arguments), use.schema, context=use.context) or {}
        return {}


def _per_tool(option: str, functions: PerTool | None) -> dict[str, ArgumentFunction]:
    if functions is not None and not (isinstance(functions, Mapping) and all(map(callable, functions.values()))):
        raise TypeError(f"`{option}` must map a tool's name to a function of its arguments, not {functions!r}")
    return {name_of(tool): ArgumentFunction(option, function) for tool, function in (functions or {}).items()}


def _scope(scope: OneScope) -> str | ArgumentFunction | Default:
    if callable(scope):
        return ArgumentFunction("scope", scope)
    if not isinstance(scope, str | Default):
        raise TypeError(f"`scope` must be a name or a function that gives one, not {scope!r}")
    if not scope:
        raise ValueError("`scope` is empty: give a name, or undaunted.DEFAULT for the conversation")
    return scope
