"""The `@resilient` decorator."""

from __future__ import annotations

import inspect
import warnings
from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any, TypeVar, overload

from undaunted import _wrappers
from undaunted._driver import Hooks, Plan, Target, Write
from undaunted._driver.failing import report_of
from undaunted._failure import Failure
from undaunted._naming import Namer, Naming, OfArguments
from undaunted._native import Gate
from undaunted._operation import Function, Operation, Repair, Writing
from undaunted._options import (
    OnFailure,
    RetryOn,
    check_functions,
    check_labels,
    check_policies,
    check_store,
    failure_handler,
    listed,
    predicate,
    price_list,
    warn_if_unpriced,
)
from undaunted._policy import Duration, Policy, Settings, refuse_unknown, seconds
from undaunted._report import Prices, Report, Retry, Usage
from undaunted._stores import Location

if TYPE_CHECKING:
    from typing_extensions import Unpack

F = TypeVar("F", bound=Function)


class Options(Settings, total=False):
    """What `resilient` takes, beside a policy's settings."""

    policy: Policy | None
    name: str | None
    fallbacks: Iterable[Function | tuple[str, Function]] | None
    gate: str | bool | None
    retry_on: RetryOn | None
    classify: Callable[[Exception], Failure | None] | None
    repair: Repair | None
    on_retry: Callable[[Retry], object] | None
    on_report: Callable[[Report], object] | None
    on_failure: OnFailure | None
    usage: Callable[[Any], Usage | None] | None
    prices: Prices | Mapping[str, Prices] | None
    write: bool | None
    single_request: bool
    deduplicated: bool
    key: Naming | None
    scope: Naming | None
    verify: Function | None
    store: Location | None
    unknown_hold: Duration | None
    keep_for: Duration | None
    labels: Mapping[str, object] | Callable[..., Mapping[str, object]] | None
    encode: Callable[[Any], str] | None
    decode: Callable[[str], Any] | None


_WRITE_NAME = "_undaunted_write"
_FUNCTIONS = ("classify", "repair", "on_retry", "on_report", "usage", "verify", "encode", "decode")
_ONLY_FOR_WRITES = (
    "single_request",
    "deduplicated",
    "key",
    "scope",
    "verify",
    "unknown_hold",
    "keep_for",
    "labels",
    "encode",
    "decode",
)


@overload
def resilient(function: F, /, **options: Unpack[Options]) -> F: ...
@overload
def resilient(function: None = None, /, **options: Unpack[Options]) -> Callable[[F], F]: ...
def resilient(function: Function | None = None, /, **options: Unpack[Options]) -> Any:
    """Retries a function, method or generator, sync or async, when its failure is worth retrying.

    Any setting of a `Policy` may be given, and is laid over `policy`. The rest:

    - `name`: for reports, logs and the ledger. The function's own by default.
    - `fallbacks`: functions, or `(name, function)` pairs, that take the same arguments.
    - `gate`: a name under which functions that call one target share a gate, or `False` for no gate.
    - `retry_on`: exception classes, or a function of the exception. It replaces our choice of what to retry.
    - `classify(error)`: returns a `Failure`, or `None` to leave it to us.
    - `repair(error, arguments)`: after an invalid or overlong request, returns the arguments to change.
    - `on_retry(retry)`, `on_report(report)`: are told of each retry, and of the call's end.
    - `on_failure`: "raise"; "message", to return an `ErrorMessage`; or a function of the exception that
      returns `RETRY`, `GIVE_UP`, `DEFAULT` or a value to use.
    - `usage(result)`: returns a `Usage` for the report, from which `prices` work out its cost.
    - `write`: it has side effects, so it is recorded in `store` and never repeated blindly. `key`, `scope`,
      `verify`, `single_request`, `deduplicated`, `unknown_hold`, `keep_for`, `labels`, `encode` and `decode` say more.

    A sync function has a timeout only if one is set, and then runs on a thread that may be left behind.
    """
    policy, hooks = _policy(options), _hooks(options)
    is_write = _is_write(options)
    check_store(options.get("store"))
    if not isinstance(options.get("gate"), str | bool | None):
        raise TypeError(f"`gate` must be a name or False, not {options['gate']!r}")
    fallbacks = [_named(fallback) for fallback in listed("fallbacks", options.get("fallbacks"), "functions")]
    prices = _prices(options)
    hooks = _sparing_writes(hooks, [function for _, function in fallbacks])

    def decorate(function: Function) -> Any:
        if isinstance(function, staticmethod | classmethod):
            return type(function)(decorate(function.__func__))
        if not callable(function):
            raise TypeError(
                f"`resilient` wraps a function, not a {type(function).__name__}: put it below decorators such as "
                "@tool, and give its options by name"
            )
        name = options.get("name") or _named(function)[0]
        form = _wrappers.form_of(function)
        if is_write and form.is_stream:
            raise TypeError(f"`{name}` is a generator, which cannot be a write: wrap the call that has the effect")
        targets = [(name, function), *((label, _wrappers.conform(other, form)) for label, other in fallbacks)]
        if isinstance(prices, Mapping):
            warn_if_unpriced(prices, [label for label, _ in targets])
        plan = Plan(
            name,
            policy,
            [_target(options, label, is_primary=index == 0) for index, (label, _) in enumerate(targets)],
            effect="single_request" if options.get("single_request") else "write" if is_write else "safe",
            deduplicated=options.get("deduplicated", False),
            streaming=form.is_stream,
            blocking=not form.is_async,
            store=options.get("store"),
        )
        plan.warn_of_ignored_settings()
        if not form.is_async and inspect.iscoroutinefunction(options.get("verify")):
            warnings.warn(f"`{name}` is sync, so its async `verify` will fail when a reply is lost", stacklevel=2)
        writing = _writing(options, name, function) if is_write else None
        functions = [function for _, function in targets]
        wrapper = _wrappers.wrap(Operation(functions, plan, hooks, options.get("repair"), writing, form.is_async), form)
        if is_write:
            setattr(wrapper, _WRITE_NAME, name)
        return wrapper

    return decorate if function is None else decorate(function)


def _policy(options: Mapping[str, Any]) -> Policy:
    refuse_unknown(options, Options.__annotations__)
    check_policies(policy=options.get("policy"))
    base: Policy = options.get("policy") or Policy()
    return base.replace(**{name: value for name, value in options.items() if name in Settings.__annotations__})


def _hooks(options: Mapping[str, Any]) -> Hooks:
    check_functions(**{name: options.get(name) for name in _FUNCTIONS})
    retry_on = options.get("retry_on")
    return Hooks(
        classify=options.get("classify"),
        retry_on=None if retry_on is None else predicate(retry_on),
        usage=options.get("usage"),
        on_retry=options.get("on_retry"),
        on_report=options.get("on_report"),
        on_failure=failure_handler(options.get("on_failure")),
    )


def _sparing_writes(hooks: Hooks, fallbacks: Iterable[Function]) -> Hooks:
    """A fallback may be a write of its own. It has had its own retries, and no rule of this call's may repeat it."""
    writes = {getattr(_innermost(fallback), _WRITE_NAME, None) for fallback in fallbacks} - {None}
    if not writes:
        return hooks

    def is_from_write(error: Exception) -> bool:
        report = report_of(error)
        return report is not None and report.operation in writes

    classify, retry_on = hooks.classify, hooks.retry_on
    return replace(
        hooks,
        classify=classify and (lambda error: None if is_from_write(error) else classify(error)),
        retry_on=retry_on and (lambda error: not is_from_write(error) and retry_on(error)),
    )


def _prices(options: Options) -> Prices | Mapping[str, Prices]:
    given = options.get("prices")
    prices = given if isinstance(given, Prices) else price_list(given)
    if prices and options.get("usage") is None:
        raise ValueError("`prices` needs `usage`, a function that gives the tokens of a result")
    return prices


def _is_write(options: Mapping[str, Any]) -> bool:
    write = options.get("write")
    if write is not None and not isinstance(write, bool):
        raise TypeError(f"`write` must be True or False, not {write!r}")
    implied = [name for name in _ONLY_FOR_WRITES if (value := options.get(name)) is not None and value is not False]
    if implied and write is False:
        raise ValueError(f"`{implied[0]}` is only for writes, but `write` is False")
    if (options.get("encode") is None) != (options.get("decode") is None):
        raise ValueError("`encode` and `decode` must be given together")
    return bool(write or implied)


def _writing(options: Mapping[str, Any], name: str, function: Function) -> Writing:
    signature = inspect.signature(function)
    key, scope = Namer("key", options.get("key"), signature), Namer("scope", options.get("scope"), signature)
    hold, keep_for, verify, labels = (options.get(name) for name in ("unknown_hold", "keep_for", "verify", "labels"))
    check_labels(labels)
    template = Write(
        name,
        None,
        scope="" if options.get("name") else _home(function),
        store=options.get("store"),
        encode=options.get("encode"),
        decode=options.get("decode"),
        unknown_hold=None if hold is None else seconds("unknown_hold", hold),
        keep_for=None if keep_for is None else seconds("keep_for", keep_for),
        labels=labels if isinstance(labels, Mapping) else {},
    )
    check = verify and OfArguments("verify", verify, signature)
    return Writing(template, key, scope, check, OfArguments("labels", labels, signature) if callable(labels) else None)


def _home(function: Function) -> str:
    """Keeps two functions of one name from answering for each other."""
    owner = _innermost(function)
    # Multiprocessing gives the main module another name in its workers.
    return f"{owner.__module__}.{owner.__qualname__}".replace("__mp_main__", "__main__")


def _innermost(function: Function) -> Any:
    while isinstance(function, partial):
        function = function.func
    return function if inspect.isroutine(function) or hasattr(function, "__qualname__") else type(function)


def _named(function: Function | tuple[str, Function]) -> tuple[str, Function]:
    match function:
        case (str() as name, inner) if callable(inner):
            return name, inner
    if not callable(function):
        raise TypeError(f"a fallback must be a function or a (name, function) pair, not {function!r}")
    return _innermost(function).__name__, function


def _target(options: Options, name: str, *, is_primary: bool) -> Target:
    choice, prices = options.get("gate"), options.get("prices")
    gate = None if choice is False else Gate(choice if is_primary and isinstance(choice, str) else None)
    return Target(name, gate, prices.get(name) if isinstance(prices, Mapping) else prices if is_primary else None)
