"""Undaunted for Google's Agent Development Kit: wrappers for a model, for tools and for `run_live`."""

from undaunted.adk._live import run_live
from undaunted.adk._model import ResilientLlm
from undaunted.adk._tools import resilient_tools

__all__ = ["ResilientLlm", "resilient_tools", "run_live"]
