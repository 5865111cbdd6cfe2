"""Which gate a model or a tool waits at."""

from __future__ import annotations

import weakref
from collections.abc import Iterable
from urllib.parse import urlsplit

from undaunted import Prices
from undaunted._agent import sdk
from undaunted._classify.lineage import attribute
from undaunted._driver import Target
from undaunted._native import Gate, model_gate_name

# By id, because models and tools are often unhashable.
_gates_of_objects: dict[int, dict[str, Gate]] = {}


def gate_of(owner: object, name: str = "") -> Gate:
    """The gate of everyone who calls this very object, or the tool of that name in it."""
    key = id(owner)
    if key not in _gates_of_objects:
        try:
            weakref.finalize(owner, _gates_of_objects.pop, key, None)
        except TypeError:
            # Nothing would say when its id passes to another object.
            return Gate(None)
    gates = _gates_of_objects.setdefault(key, {})
    return gates[name] if name in gates else gates.setdefault(name, Gate(None))


def hosted_model(model: str, url: str, keys: Iterable[object], prices: Prices | None) -> Target:
    """A model at an address. All who have the same quota share its gate, and through Redis so does a proxy."""
    parts = urlsplit(url)
    origin = f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}"
    gate = model_gate_name(origin, model.removeprefix("models/"), [key for key in keys if isinstance(key, str)])
    return Target(f"{model} ({origin}{parts.path.rstrip('/')})", Gate(gate), prices, model, origin)


def target_behind(holder: object, model: str, prices: Prices | None) -> Target | None:
    """The target of a framework's model object, if that holds a client whose address we can read."""
    for client in sdk.clients(holder).values():
        return hosted_model(model, str(client.base_url), _attributes(client, "api_key", "auth_token"), prices)
    google = attribute(attribute(holder, "client"), "_api_client")
    if url := attribute(attribute(google, "_http_options"), "base_url"):
        return hosted_model(model, str(url), _attributes(google, "api_key", "project"), prices)
    return None


def _attributes(owner: object, *names: str) -> list[object]:
    return [attribute(owner, name) for name in names]
