"""Undaunted for Pydantic AI: a wrapper for an agent's model, and a capability for its tools."""

from undaunted.pydantic_ai._model import ResilientModel
from undaunted.pydantic_ai._tools import ResilientTools

__all__ = ["ResilientModel", "ResilientTools"]
