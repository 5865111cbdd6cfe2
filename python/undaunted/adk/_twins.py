"""Stand-ins for tools and toolsets. ADK goes by their class, its name and their attributes, which a wrapper hides."""

from __future__ import annotations

from contextlib import suppress
from functools import lru_cache
from types import MemberDescriptorType, new_class
from typing import Any, TypeVar

T = TypeVar("T")


class _Twin:
    """Keeps a class's own hooks from taking a twin for one of its kind."""

    __slots__ = ()

    def __init_subclass__(cls) -> None:
        """The user has defined no new class."""

    def __del__(self) -> None:
        """What it holds is the original's to release."""


def twin(original: T, **replaced: object) -> T:
    """An object like `original` but for these attributes. The two share all the others, as either changes them."""
    kind: type = type(original)
    result: T = object.__new__(_with_slots(kind, tuple(replaced)))
    object.__setattr__(result, "__dict__", vars(original))
    slots = [each for base in kind.__mro__ for each in vars(base).values() if isinstance(each, MemberDescriptorType)]
    for slot in slots:
        with suppress(AttributeError):
            slot.__set__(result, slot.__get__(original))
    for name, value in replaced.items():
        object.__setattr__(result, name, value)
    return result


@lru_cache(maxsize=1024)
def _with_slots(kind: type, names: tuple[str, ...]) -> Any:
    """A subclass of the same name. Its slots take precedence over the `__dict__` that its objects share."""
    body = {"__slots__": names, "__module__": kind.__module__, "__qualname__": kind.__qualname__}
    bases = (kind,) if issubclass(kind, _Twin) else (_Twin, kind)
    return new_class(kind.__name__, bases, exec_body=lambda namespace: namespace.update(body))
