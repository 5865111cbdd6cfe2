"""Options that read the same for a plain function and in every framework. A bad one is refused at once."""

from __future__ import annotations

import warnings
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from typing import Any, Literal, TypeAlias, TypeVar

from undaunted._driver import for_model
from undaunted._policy import Policy
from undaunted._report import Prices
from undaunted._spelling import quoted
from undaunted._stores import Location, open_store

T = TypeVar("T")

RetryOn: TypeAlias = type[BaseException] | Collection[type[BaseException]] | Callable[[Exception], bool]
OnFailure: TypeAlias = Literal["raise", "error", "message", "continue"] | Callable[[Exception], Any]


class ErrorMessage(str):
    """What a failed call returns with `on_failure="message"`: text for a model, flagged as an error."""

    is_error = True


def tell_model(error: Exception) -> ErrorMessage:
    return ErrorMessage(for_model(error))


def failure_handler(on_failure: OnFailure | None) -> Callable[[Exception], Any] | None:
    """Reads `on_failure`. With no handler, the error is raised."""
    if on_failure in (None, "raise", "error"):
        return None
    if on_failure in ("message", "continue"):
        return tell_model
    if not callable(on_failure):
        raise ValueError(f"`on_failure` must be 'error', 'continue' or a function, not {on_failure!r}")
    return on_failure


def predicate(retry_on: Any) -> Callable[[Exception], bool]:
    """Reads `retry_on`: an exception class, a collection of them, or a function of the exception."""
    # A class is callable too, and calling it would give a true value for every error.
    if callable(retry_on) and not isinstance(retry_on, type):
        function: Callable[[Exception], bool] = retry_on
        return function
    classes = tuple(retry_on) if isinstance(retry_on, tuple | list | set | frozenset) else (retry_on,)
    if not all(isinstance(kind, type) and issubclass(kind, BaseException) for kind in classes):
        raise TypeError(f"`retry_on` must be an exception class, a tuple of them or a function, not {retry_on!r}")
    return lambda error: isinstance(error, classes)


def listed(option: str, items: Iterable[T] | None, of: str) -> list[T]:
    """Reads an option that takes a list, and is easily given one item."""
    if items is None:
        return []
    # Frameworks' tools and models are pydantic objects, which iterate over their fields.
    if not isinstance(items, Iterable) or isinstance(items, str | Mapping) or hasattr(items, "model_dump"):
        raise TypeError(f"`{option}` must be a list of {of}, not a {type(items).__name__}; put a single one in [...]")
    return list(items)


def price_list(prices: Mapping[str, Prices] | None) -> Mapping[str, Prices]:
    """Reads `prices`, by the name of a target."""
    if prices is None:
        return {}
    if not isinstance(prices, Mapping) or not all(isinstance(each, Prices) for each in prices.values()):
        raise TypeError(f"`prices` must map a target's name to undaunted.Prices(input, output), not {prices!r}")
    return prices


def warn_if_unpriced(prices: Mapping[str, Prices], targets: Sequence[str]) -> None:
    """Other names are no mistake in themselves, since one price list may serve a whole program."""
    if prices and prices.keys().isdisjoint(targets):
        warnings.warn(
            f"`prices` has {quoted(prices)} and none of the targets ({quoted(targets)}), so reports will have no cost",
            stacklevel=1,
        )


def check_functions(**functions: object) -> None:
    for name, function in functions.items():
        if function is not None and not callable(function):
            raise TypeError(f"`{name}` must be a function, not {function!r}")


def check_policies(**policies: object) -> None:
    for name, policy in policies.items():
        if not isinstance(policy, Policy | None):
            raise TypeError(f"`{name}` must be a Policy, not {policy!r}")


def check_store(store: Location | None) -> None:
    if store is not None:
        open_store(store)
