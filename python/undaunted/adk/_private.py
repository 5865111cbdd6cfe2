"""Every private name of ADK that the adapter uses. A release that lacks one fails here, with a message that says so."""

from __future__ import annotations

from collections.abc import Sequence

from google.adk.agents import LiveRequestQueue
from google.adk.models import BaseLlm
from google.adk.tools.base_tool import BaseTool
from google.genai import types

from undaunted._agent.internals import Internals

_adk = Internals("undaunted.adk", "google-adk", "2.17")
_adk.require(BaseTool, "_get_declaration")
_adk.require(BaseLlm, "_supports_dynamic_instruction_routing")

NodeInterruptedError: type[BaseException] = _adk.get("google.adk.workflow._errors:NodeInterruptedError")
"""How a tool that runs a node stops to ask for input."""

# By name, since importing these classes needs packages that ADK does not require.
_GUARDED_METHODS = {"McpTool": "_run_async_impl", "GoogleTool": "_run_async_with_credential"}


def declaration_of(tool: BaseTool) -> types.FunctionDeclaration | None:
    return tool._get_declaration()


def guarded_method(tool: BaseTool) -> str | None:
    """The name of the method whose exceptions this tool catches, and returns as its result."""
    for kind in type(tool).__mro__:
        if kind.__module__.startswith("google.adk.") and kind.__name__ in _GUARDED_METHODS:
            _adk.require(tool, _GUARDED_METHODS[kind.__name__])
    return next((name for name in _GUARDED_METHODS.values() if hasattr(tool, name)), None)


def is_empty(queue: LiveRequestQueue) -> bool:
    _adk.require(queue, "_queue")
    return queue._queue.empty()


class ModelGroup(BaseLlm):
    """Answers ADK's private questions for several models, any of which may get a request."""

    _models: Sequence[BaseLlm] = ()

    def _supports_dynamic_instruction_routing(self) -> bool:
        return all(model._supports_dynamic_instruction_routing() for model in self._models)
