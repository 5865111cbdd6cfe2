"""A write's `key`, `scope` and `labels`, worked out from a call's arguments."""

from __future__ import annotations

import inspect
import re
import warnings
from collections.abc import Callable, Iterator, Mapping
from string import Formatter
from typing import Any, Literal, TypeAlias

from undaunted._signatures import ArgumentFunction
from undaunted._spelling import nearest, quoted, suggestion

Naming: TypeAlias = str | Callable[..., object]
"""A function of the call's arguments, the name of one of them, a template such as "order-{order_id}", or a constant."""

# Text with a digit in it is taken for an id, such as "order_42" or a UUID, however much it looks like a name.
_WORD = re.compile(r"[^\W\d]+")
_WORDS = re.compile(rf"{_WORD.pattern}([.-]{_WORD.pattern})*")


class OfArguments:
    """A user's function that gets a call's arguments as they came, unless it has room for only one of several."""

    def __init__(self, option: str, function: Callable[..., Any], signature: inspect.Signature) -> None:
        self._function = function
        kinds = (inspect.Parameter.VAR_POSITIONAL, inspect.Parameter.VAR_KEYWORD)
        needed = [
            each for each in signature.parameters.values() if each.default is each.empty and each.kind not in kinds
        ]
        self._lone = ArgumentFunction(option, function).lone_parameter if len(needed) > 1 else None

    def __call__(self, arguments: Mapping[str, Any], args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        if self._lone is None:
            return self._function(*args, **kwargs)
        return self._function(arguments[self._lone] if self._lone in arguments else dict(arguments))


def as_name(option: str, value: object) -> str | None:
    """What a `key` or `scope` function returned, as text."""
    if inspect.iscoroutine(value):
        value.close()
        raise TypeError(f"`{option}` must not be async")
    return None if value is None else str(value)


class Namer:
    """Reads one of the two options. Text that seems meant for a parameter, and names none, is refused or warned of."""

    def __init__(self, option: Literal["key", "scope"], naming: Naming | None, signature: inspect.Signature) -> None:
        if not (callable(naming) or isinstance(naming, str | None)):
            raise TypeError(f"`{option}` must be text or a function of the arguments, not {naming!r}")
        self._option = option
        self._naming = naming
        self._function = OfArguments(option, naming, signature) if callable(naming) else None
        parameters = signature.parameters.values()
        names = [each.name for each in parameters if each.kind is not each.VAR_KEYWORD]
        single = {each.name for each in parameters if each.kind not in (each.VAR_POSITIONAL, each.VAR_KEYWORD)}
        own = single - {"self", "cls"}
        self._needed = self._needs(naming, own) if isinstance(naming, str) else []
        self._is_suspect = isinstance(naming, str) and self._seems_mistaken(naming, own)
        # What `**kwargs` will hold is known only at the call.
        if len(names) == len(parameters):
            self._check(names)

    def __call__(self, arguments: Mapping[str, Any], args: tuple[Any, ...], kwargs: dict[str, Any]) -> str | None:
        naming = self._naming
        if isinstance(naming, str):
            self._check(list(arguments))
            name = arguments[naming] if naming in arguments else naming.format_map(arguments)
        else:
            name = self._function and self._function(arguments, args, kwargs)
        return as_name(self._option, name)

    def _needs(self, text: str, parameters: set[str]) -> list[str]:
        """The arguments that `text` is made from."""
        try:
            fields = list(_fields(text))
        except ValueError as error:
            raise ValueError(f"`{self._option}` is not a valid template: {error}") from None
        if not all(field.isidentifier() for field in fields):
            raise ValueError(f"each field of the `{self._option}` template must start with a parameter's name")
        return [text] if self._option == "key" and _resembles(text, parameters) else fields

    def _seems_mistaken(self, text: str, parameters: set[str]) -> bool:
        # One key for all calls is seldom of use to a function whose calls differ. One scope for all is, and
        # "prod" is much like `product`.
        return bool(parameters and _WORD.fullmatch(text)) if self._option == "key" else _resembles(text, parameters)

    def _check(self, names: list[str]) -> None:
        for name in self._needed:
            if name not in names:
                advice = f" For a constant, pass `lambda *_, **__: {name!r}`." if name == self._naming else ""
                raise ValueError(
                    f"`{self._option}` names `{name}`, which is not among the function's arguments "
                    f"({quoted(names)}){suggestion(nearest(name, names)) or '.'}{advice}"
                )
        if self._is_suspect and self._naming not in names:
            self._is_suspect = False
            effect = "are one write" if self._option == "key" else "share it"
            warnings.warn(
                f"`{self._option}` is not among the function's arguments ({quoted(names)}), so it is a constant, and "
                f"all calls {effect}. If that is meant, pass a function that returns it",
                stacklevel=1,
            )


def _resembles(text: str, parameters: set[str]) -> bool:
    return bool(_WORDS.fullmatch(text) and nearest(text, parameters))


def _fields(template: str) -> Iterator[str]:
    for _, field, specification, _ in Formatter().parse(template):
        if field is not None:
            yield re.split(r"[.\[]", field)[0]
            yield from _fields(specification or "")
