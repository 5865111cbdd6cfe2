"""Options that read the same for a plain function and in every framework. A bad one is refused at once."""

from __future__ import annotations

import inspect
import warnings
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from enum import Enum
from typing import Any, Final, Literal, TypeAlias, TypeVar

from undaunted._driver.failing import for_model, write_of
from undaunted._driver.hooks import GIVE_UP
from undaunted._policy import Policy
from undaunted._report import Prices
from undaunted._spelling import quoted
from undaunted._stores import Location, open_store

T = TypeVar("T")

RetryOn: TypeAlias = type[BaseException] | Collection[type[BaseException]] | Callable[[Exception], bool]
OnFailure: TypeAlias = Literal["raise", "error", "message", "continue"] | Callable[[Exception], Any]


class Default(Enum):
    DEFAULT = "default"


DEFAULT: Final = Default.DEFAULT
"""From an `on_failure` handler: do as if there were no handler. As an agent's `scope`: the conversation."""


class ErrorMessage(str):
    """What a failed call returns with `on_failure="message"`: text for a model, flagged as an error.

    `write_id` and `key` name the write that it is about, if any.
    """

    is_error = True
    write_id: str | None = None
    key: str | None = None


def tell_model(error: Exception) -> ErrorMessage:
    message = ErrorMessage(for_model(error))
    if write := write_of(error):
        message.write_id, message.key = write.id, write.key
    return message


def names_in(message: object) -> dict[str, str | None]:
    """The id and key of the write that an `ErrorMessage` is about, as fields for a framework's own message."""
    is_named = isinstance(message, ErrorMessage) and message.write_id is not None
    return {name: getattr(message, name) for name in ("write_id", "key")} if is_named else {}


def failure_handler(
    on_failure: OnFailure | None, default: Callable[[Exception], Any] | None = None
) -> Callable[[Exception], Any] | None:
    """Reads `on_failure`. With no handler, the error is raised."""
    if on_failure is None:
        return default
    if on_failure in ("raise", "error"):
        return None
    if on_failure in ("message", "continue"):
        return tell_model
    if not callable(on_failure):
        raise ValueError(f"`on_failure` must be 'error', 'continue' or a function, not {on_failure!r}")

    def handle(error: Exception) -> Any:
        def unless_default(answer: Any) -> Any:
            return answer if answer is not DEFAULT else default(error) if default else GIVE_UP

        return then(on_failure(error), unless_default)

    return handle


def then(answer: Any, use: Callable[[Any], Any]) -> Any:
    """`use(answer)`, or a coroutine for it if a hook's answer has to be awaited."""

    async def later() -> Any:
        return use(await answer)

    if not inspect.isawaitable(answer):
        return use(answer)
    coroutine: Any = later()
    # A sync call that refuses the coroutine names it.
    coroutine.__qualname__ = getattr(answer, "__qualname__", coroutine.__qualname__)
    return coroutine


def check_labels(labels: object) -> None:
    if not (labels is None or callable(labels) or isinstance(labels, Mapping)):
        raise TypeError(f"`labels` must be a dict of names and values, or a function that gives one, not {labels!r}")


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
