"""An exception's classes, causes and attributes, read without trusting any of them."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from traceback import walk_tb
from types import FrameType
from typing import Any, TypeVar

T = TypeVar("T")

# Stops a chain that leads back to itself.
MOST_CAUSES = 32


def look_up(error: BaseException, table: Mapping[str, T]) -> T | None:
    """The row for the most specific of the error's classes, which are named as `package.Class`."""
    for kind in type(error).__mro__:
        # httpx2 and httpcore2 are forks with the same classes.
        package = str(kind.__module__).partition(".")[0].removesuffix("2")
        if (row := table.get(f"{package}.{kind.__name__}")) is not None:
            return row
    return None


def causes(error: BaseException) -> Iterator[BaseException]:
    """The error, then what it wraps. Not its `__context__`: a bug in an `except` block is still a bug."""
    link: BaseException | None = error
    for _ in range(MOST_CAUSES):
        if link is None:
            return
        yield link
        link = wrapped(link)


def antecedents(error: BaseException) -> Iterator[BaseException]:
    """The error and all that led to it: causes, a group's members, and what was caught on its way out.

    An error that the *caller* is handling is in `__context__` too, but was caught in no frame that this one has left.
    """
    frames: set[FrameType] = set()
    waiting, seen = [error], set()
    while waiting:
        link = waiting.pop()
        if id(link) in seen:
            continue
        seen.add(id(link))
        yield link
        frames.update(frame for frame, _ in walk_tb(link.__traceback__))
        context, members = link.__context__, attribute(link, "exceptions")
        is_caught_inside = context is not None and attribute(context.__traceback__, "tb_frame") in frames
        found = (context if is_caught_inside else None, *(members if isinstance(members, tuple) else ()), wrapped(link))
        waiting.extend(each for each in found if isinstance(each, BaseException))


def wrapped(error: BaseException) -> BaseException | None:
    """Its `__cause__`, or an exception that it was given to carry."""
    if error.__cause__ is not None:
        return error.__cause__
    # urllib has it as the `reason`, and botocore among its `kwargs`.
    named = attribute(error, "kwargs")
    carried = (attribute(error, "reason"), *error.args, named.get("error") if isinstance(named, dict) else None)
    return next((link for link in carried if isinstance(link, BaseException)), None)


def attribute(owner: object, *names: str) -> Any:
    """The first of these attributes that is set. A property that raises counts as unset."""
    for name in names:
        try:
            value = getattr(owner, name, None)
        except Exception:
            continue
        if value is not None:
            return value
    return None
