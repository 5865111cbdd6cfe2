"""Shows the engine a LangChain request, as nearly in its provider's format as it needs."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from langchain_core.messages import AIMessage, BaseMessage
from langchain_core.runnables import RunnableBinding

from undaunted._agent import sdk
from undaunted._agent.request import Dialect, RequestFacts, read_request
from undaunted.langchain._base import Request
from undaunted.langchain._private import configured

_DIALECTS: dict[str, Dialect] = {"openai": "openai", "anthropic": "anthropic", "langchain_google_genai": "gemini"}
_MODEL_FIELDS = ("mcp_servers", "container", "cached_content", "max_tokens")


def facts_of(request: Request, model: object, *, with_history: bool = True) -> RequestFacts:
    """What `request` would ask of `model`, with that model's own settings."""
    model, bound = configured(model), dict[str, Any]()
    while isinstance(model, RunnableBinding):
        bound = {**model.kwargs, **bound}
        model = model.bound
    fields = {name: getattr(model, name, None) for name in _MODEL_FIELDS}
    for settings in (getattr(model, "model_kwargs", None), getattr(model, "extra_body", None), bound):
        fields.update(settings if isinstance(settings, Mapping) else {})
    fields.update(request.model_settings)
    fields.update(fields.pop("extra_body", None) or {})
    fields["tools"] = [_tool(tool) for tool in request.tools or fields.get("tools") or ()]
    if with_history:
        fields["messages"] = [_message(each) for each in (request.system_message, *request.messages) if each]
    return read_request(_dialect(model), fields)


def _dialect(model: object) -> Dialect | None:
    classes = [kind for owner in (*sdk.clients(model).values(), model) for kind in type(owner).__mro__]
    return next(filter(None, (_DIALECTS.get(kind.__module__.partition(".")[0]) for kind in classes)), None)


def _tool(tool: object) -> object:
    """Only a dict can be a hosted tool, and not one that is a function's schema."""
    if isinstance(tool, Mapping) and tool.get("type") not in ("function", "object"):
        return tool
    return {"description": str(tool) if isinstance(tool, Mapping) else getattr(tool, "description", "")}


def _message(message: BaseMessage) -> dict[str, Any]:
    if isinstance(message, AIMessage):
        # LangChain rewrites a model's turn for another provider, so what that names binds nothing.
        return {"content": message.text, "tool_calls": message.tool_calls}
    return {"content": message.content}
