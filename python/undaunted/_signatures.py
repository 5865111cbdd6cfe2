"""Calls a user's function of a call's arguments in the form that it takes them: as one dict, or by name."""

from __future__ import annotations

import inspect
import warnings
from collections.abc import Callable, Mapping
from inspect import Parameter
from typing import Any, TypeAlias

Schema: TypeAlias = Callable[[], Mapping[str, Mapping[str, Any]]]
"""Gives each of the tool's arguments with its JSON schema. That may be slow, so it is asked only in case of doubt."""

_POSITIONAL = (Parameter.POSITIONAL_ONLY, Parameter.POSITIONAL_OR_KEYWORD)


class NotAnArgument(TypeError):
    """The function has a parameter for which the tool has no argument."""


class ArgumentFunction:
    """`lambda args: …` gets the dict, and `lambda order, **_: …` gets the arguments that it names."""

    def __init__(self, option: str, function: Callable[..., Any]) -> None:
        self._option = option
        self._function = function
        try:
            parameters = list(inspect.signature(function).parameters.values())
        except (TypeError, ValueError):
            parameters = [Parameter("args", Parameter.POSITIONAL_ONLY)]
        self._named = [each for each in parameters if each.kind not in (each.VAR_POSITIONAL, each.VAR_KEYWORD)]
        self._first = parameters[0].name if parameters and parameters[0].kind in _POSITIONAL else None
        self._takes_all = any(each.kind is each.VAR_KEYWORD for each in parameters)
        takes_positional = bool(parameters) and parameters[0].kind in (*_POSITIONAL, Parameter.VAR_POSITIONAL)
        others = (each for each in self._named if each.name != self._first)
        self._could_take_dict = takes_positional and all(each.default is not each.empty for each in others)
        self.names = [each.name for each in self._named]
        self.lone_parameter = self._first if len(parameters) == 1 else None
        self._has_warned = False

    def __call__(
        self,
        arguments: dict[str, Any],
        schema: Schema,
        *,
        context: Mapping[str, Any] | None = None,
        before_use: Callable[[str], object] | None = None,
    ) -> Any:
        """`context` has values that a parameter may ask for by name, unless the tool has an argument of that name."""
        # The schema decides, so that a model cannot put an argument of its own in a context value's place.
        context = {
            name: value for name, value in (context or {}).items() if name in self.names and name not in schema()
        }
        if self._takes_dict(arguments, schema, context):
            return self._function(arguments)
        positional, named = [], dict(arguments) if self._takes_all else {}
        for parameter in self._named:
            name = parameter.name
            if before_use:
                before_use(name)
            if name in context or name in arguments:
                named[name] = context[name] if name in context else arguments[name]
            elif "default" in schema().get(name, ()):
                named[name] = schema()[name]["default"]
            elif parameter.default is parameter.empty:
                named[name] = self._missing(name, arguments, schema)
            if parameter.kind is parameter.POSITIONAL_ONLY and name in named:
                positional.append(named.pop(name))
        return self._function(*positional, **named)

    def _takes_dict(self, arguments: Mapping[str, Any], schema: Schema, context: Mapping[str, Any]) -> bool:
        first = self._first
        if not self._could_take_dict or first is None or first in context:
            return self._could_take_dict and first is None
        if self.lone_parameter is None:
            # Only a function that takes its arguments by name has a use for `**`.
            is_named_so = first in ("args", "arguments") or not self._takes_all
            return is_named_so and first not in arguments and first not in schema()
        if first in arguments and not self._has_warned:
            self._has_warned = True
            warnings.warn(
                f"the lone parameter of `{self._option}` gets the dict of all the arguments, although it is named like "
                f"the argument `{first}`. For that argument alone, write `lambda {first}, **_: …`",
                stacklevel=1,
            )
        return True

    def _missing(self, name: str, arguments: Mapping[str, Any], schema: Schema) -> Any:
        if name not in schema():
            raise NotAnArgument(f"`{self._option}` needs `{name}`, which is not among the tool's arguments")
        # The caller's dict supplies a value for an argument that was left out, or raises.
        return arguments[name]
