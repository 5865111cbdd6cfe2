"""Undaunted for the OpenAI Agents SDK: wrappers for an agent's model and for its tools."""

from undaunted.openai_agents._model import ResilientModel
from undaunted.openai_agents._tools import resilient_tools

__all__ = ["ResilientModel", "resilient_tools"]
