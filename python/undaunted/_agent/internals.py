"""Looks up the private names that an adapter needs of its framework, and says so plainly if one is gone."""

from __future__ import annotations

from importlib import metadata
from pkgutil import resolve_name
from typing import Any


class Internals:
    """Those of the distribution `package`, whose release `tested` has them all."""

    def __init__(self, adapter: str, package: str, tested: str) -> None:
        self._adapter = adapter
        self._package = package
        self._tested = tested

    def get(self, path: str) -> Any:
        """The object at `module:name` or `module:Class.name`."""
        try:
            return resolve_name(path)
        except (ImportError, AttributeError) as error:
            raise self.lacks(path.replace(":", ".")) from error

    def require(self, owner: object, *names: str) -> None:
        """Checks that a class or an object has these attributes."""
        kind = owner if isinstance(owner, type) else type(owner)
        for name in names:
            if not hasattr(owner, name):
                raise self.lacks(f"{kind.__name__}.{name}")

    def lacks(self, name: str) -> ImportError:
        try:
            installed = f"{self._package} {metadata.version(self._package)}"
        except metadata.PackageNotFoundError:
            installed = f"the installed {self._package}"
        return ImportError(
            f"{self._adapter} needs `{name}`, which {installed} does not have. Upgrade undaunted, or install the "
            f"release that it was tested with: pip install '{self._package}=={self._tested}.*'"
        )
