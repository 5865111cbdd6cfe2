"""Which gate a model or a tool waits at."""

from __future__ import annotations

import hashlib
import weakref
from urllib.parse import urlsplit

from undaunted import Prices
from undaunted._driver import Target
from undaunted._native import Gate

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


def hosted_model(model: str, url: str, credential: object, prices: Prices | None) -> Target:
    """A model at an address, whose gate is shared by all callers in the process who have the same quota."""
    parts = urlsplit(url)
    address = f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}{parts.path.rstrip('/')}"
    name = f"{model} ({address})" if url else model
    account = hashlib.sha256(repr((url, credential)).encode()).hexdigest()[:8]
    return Target(name, Gate(f"{name} {account}"), prices)
