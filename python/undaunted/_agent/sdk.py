"""The OpenAI or Anthropic client inside a framework's model, and how to stop its own retries."""

from __future__ import annotations

from contextlib import suppress
from typing import Any

# Where each model class keeps its SDK clients. Those with an underscore are cached properties.
_CLIENTS = ("root_client", "root_async_client", "_client", "_async_client", "_openai_client", "_anthropic_client")
# ChatOpenAI also keeps each client's `chat.completions`.
_COMPLETIONS = {"client": "root_client", "async_client": "root_async_client"}


def clients(model: object) -> dict[str, Any]:
    """The model's SDK clients, by attribute."""
    found = {}
    for name in _CLIENTS:
        # A client that cannot be made, say for want of a key, fails in its own model's attempt and in no other's.
        with suppress(Exception):
            found[name] = getattr(model, name)
    return {name: client for name, client in found.items() if _is_client(client)}


def retry_free_fields(model: object) -> dict[str, Any]:
    """What to change in a copy of `model` so that each call of it sends one request."""
    fields = {name: client.with_options(max_retries=0) for name, client in clients(model).items() if client.max_retries}
    for name, root in _COMPLETIONS.items():
        owner = getattr(getattr(model, name, None), "_client", None)
        if owner is not None and _is_client(owner) and owner.max_retries:
            same = owner is getattr(model, root, None)
            fields[name] = (fields[root] if same else owner.with_options(max_retries=0)).chat.completions
    return fields


def _is_client(value: object) -> bool:
    return hasattr(value, "with_options") and isinstance(getattr(value, "max_retries", None), int)
