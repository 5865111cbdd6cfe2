"""`wrap`: an SDK's client whose requests go through the proxy's engine, inside this process.

`options` makes the engine, and `private` puts a `transport` under the SDK's own HTTP client. Each request becomes a
`call`, whose attempts go through the client's own transport, on threads (`blocking`) or as tasks (`asynchronous`).
"""

from __future__ import annotations

import inspect
import os
from collections.abc import Callable, Iterable, Mapping
from typing import TYPE_CHECKING, Any, Literal, TypeVar

from undaunted._options import check_functions
from undaunted._policy import Policy, Settings, refuse_unknown
from undaunted._report import Report
from undaunted._stores import Location
from undaunted._wrap import private
from undaunted._wrap.options import make_engine
from undaunted._wrap.route import Route

if TYPE_CHECKING:
    from typing_extensions import Unpack

Client = TypeVar("Client")

_DIALECTS = {"openai": "openai", "anthropic": "anthropic", "google.genai": "gemini"}


def wrap(
    client: Client,
    policy: Policy | None = None,
    *,
    fallbacks: Iterable[str | Mapping[str, Any]] | None = None,
    route: str | None = None,
    config: str | os.PathLike[str] | None = None,
    hold: Literal["opening", "tool-calls", "everything"] | None = None,
    on_overflow: Literal["fail", "compact"] | None = None,
    on_broken_history: Literal["fail", "repair"] | None = None,
    on_cut: Literal["fail", "continue"] | None = None,
    safe: Iterable[str] | None = None,
    on_report: Callable[[Report], object] | None = None,
    store: Location | None = None,
    **settings: Unpack[Settings],
) -> Client:
    """A copy of an OpenAI, Anthropic or Google client, sync or async, with all that a route of the proxy does.

    The copy shares the client's connections and settings, and has the SDK's own retries off.

    Args:
        client: It is left as it is.
        policy: Laid over the preset for models, or over the route's policy. `settings` are laid over it in turn.
        fallbacks: In order, each a "PROVIDER/MODEL", another model at the client's own URL, or a dict with the keys of
            a target in `undaunted.toml`, where `api_key` may stand for `api_key_env`.
        route: The name of a route in the file. If that has targets, they replace the client's base URL.
        config: The file, if it is not `./undaunted.toml`. With neither this nor `route`, no file is read.
        hold: How much of a stream is held back, so that a retry can replace it unseen.
        on_overflow: Whether a history that is too long loses its oldest turns.
        on_broken_history: Whether a history that the target refuses is mended.
        on_cut: Whether a stream that breaks after some text is carried on.
        safe: Patterns of further paths at which a request is harmless to repeat.
        on_report: Is given the report of each request that ends.
        store: A `redis://` URL, through which the gates are shared with other processes.
    """
    refuse_unknown(settings, [*Settings.__annotations__, *(wrap.__kwdefaults__ or ()), "policy"])
    check_functions(on_report=on_report)
    if inspect.iscoroutinefunction(on_report):
        raise TypeError("`on_report` must be a plain function, since a wrapped client does not await it")
    dialect = _dialect_of(client)
    choices = {"hold": hold, "on_overflow": on_overflow, "on_broken_history": on_broken_history, "on_cut": on_cut}
    engine = make_engine(dialect, policy, settings, fallbacks, route, config, safe, store, choices)
    protect = private.google_copy if dialect == "gemini" else private.stainless_copy
    copy: Client = protect(client, Route(engine, on_report))
    return copy


def _dialect_of(client: object) -> str:
    """Clients are known by their classes, so that no SDK is imported."""
    for kind in type(client).__mro__:
        for package, dialect in _DIALECTS.items():
            is_client = hasattr(kind, "models") if dialect == "gemini" else hasattr(kind, "with_options")
            if is_client and f"{kind.__module__}.".startswith(f"{package}."):
                return dialect
    given = f"the class {client.__name__}" if isinstance(client, type) else f"a {type(client).__name__}"
    raise TypeError(f"`wrap` takes a client of openai, anthropic or google.genai, such as OpenAI(), not {given}")
