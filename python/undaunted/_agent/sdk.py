"""The OpenAI or Anthropic client inside a framework's model: how to stop its own retries, and hear its answers."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeAlias

Listener: TypeAlias = Callable[[object, object], None]
"""Is given a response's headers, the first time only, and its JSON or that of each of its events."""

# Where each model class keeps its SDK clients. Those with an underscore are cached properties.
_CLIENTS = ("root_client", "root_async_client", "_client", "_async_client", "_openai_client", "_anthropic_client")
# ChatOpenAI also keeps each client's `chat.completions`.
_COMPLETIONS = {"client": "root_client", "async_client": "root_async_client"}
# Both SDKs pass every answer through this method, and have no public hook in common. Without it we hear nothing.
_DECODER = "_process_response_data"


def clients(model: object) -> dict[str, Any]:
    """The model's SDK clients, by attribute."""
    found = {}
    for name in _CLIENTS:
        # A client that cannot be made, say for want of a key, fails in its own model's attempt and in no other's.
        with suppress(Exception):
            found[name] = getattr(model, name)
    return {name: client for name, client in found.items() if _is_client(client)}


def retry_free_fields(model: object, listener: Listener) -> dict[str, Any]:
    """What to change in a copy of `model` so that each call of it sends one request, and `listener` hears of it."""
    fields = {name: retry_free(client, listener) for name, client in clients(model).items()}
    for name, root in _COMPLETIONS.items():
        owner = getattr(getattr(model, name, None), "_client", None)
        if owner is not None and _is_client(owner):
            same = owner is getattr(model, root, None)
            fields[name] = (fields[root] if same else retry_free(owner, listener)).chat.completions
    return fields


def retry_free(client: Any, listener: Listener) -> Any:
    """A copy of the client that sends each request once, and tells `listener` of the answer."""
    copy = client.with_options(max_retries=0)
    decode, heard = getattr(client, _DECODER, None), None

    def listening(**arguments: Any) -> Any:
        nonlocal heard
        response = arguments.get("response")
        listener(None if response is heard else getattr(response, "headers", None), arguments.get("data"))
        heard = response
        return decode(**arguments) if decode else None

    if decode and copy is not client:
        vars(copy)[_DECODER] = listening
    return copy


def _is_client(value: object) -> bool:
    return hasattr(value, "with_options") and isinstance(getattr(value, "max_retries", None), int)
