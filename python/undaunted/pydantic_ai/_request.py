"""What the engine needs to know of a Pydantic AI model and of a request to it."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from types import NoneType, UnionType
from typing import Any, Union, cast, get_args, get_origin

from pydantic_ai.messages import ModelMessage, ToolReturnPart, UploadedFile
from pydantic_ai.models import Model, ModelRequestParameters
from pydantic_ai.models.wrapper import WrapperModel
from pydantic_ai.settings import ModelSettings

from undaunted import Prices
from undaunted._agent.request import RequestFacts, read_request
from undaunted._agent.targets import gate_of, hosted_model, target_behind
from undaunted._classify.lineage import attribute
from undaunted._driver import Target
from undaunted.pydantic_ai._private import current_run

# Each kind of native tool, as the Responses API names one with the same effects. An unknown kind is a write.
_NATIVE_TOOLS = {
    "advisor": "web_search",
    "code_execution": "code_interpreter",
    "computer": "function",
    "mcp_server": "mcp",
    "memory": "function",
    "web_fetch": "web_search",
    "x_search": "web_search",
}
# The settings that tie a request to its provider, by the field of that API which does the same.
_STATE = {
    "anthropic_container": "previous_response_id",
    "google_cached_content": "previous_response_id",
    "openai_background": "background",
    "openai_conversation_id": "conversation",
    "openai_previous_response_id": "previous_response_id",
}


def unwrapped(model: Model) -> Model:
    while isinstance(model, WrapperModel):
        model = model.wrapped
    return model


def target_of(model: Model, prices: Mapping[str, Prices]) -> Target:
    """Models at one address with one key share a gate. Where the address is unknown, each object has its own."""
    name, inner = model.model_name, unwrapped(model)
    if target := target_behind(inner, name, prices.get(name)):
        return target
    if url := attribute(inner, "base_url"):
        client = attribute(inner, "client")
        keys = [attribute(client, "api_key"), attribute(client, "auth_token")]
        return hosted_model(name, str(url), keys, prices.get(name))
    return Target(name, gate_of(inner), prices.get(name), name)


def settings_for(model: Model, settings: ModelSettings | None, others: ModelSettings | None) -> ModelSettings | None:
    """The request's settings with the SDK's retries off, less `others`, which the agent took from the primary."""
    foreign: Mapping[str, Any] = others or {}
    own = {name: value for name, value in (settings or {}).items() if name not in foreign or foreign[name] != value}
    if model.system not in ("function", "test") and "max_retries" not in model.unsupported_settings:
        own["max_retries"] = 0
    return cast(ModelSettings, own) or None


def facts_of(
    messages: list[ModelMessage], settings: Mapping[str, Any], parameters: ModelRequestParameters
) -> RequestFacts:
    extra = settings.get("extra_body")
    fields = dict(extra) if isinstance(extra, Mapping) else {}
    fields |= {field: settings[name] for name, field in _STATE.items() if settings.get(name)}
    if fields.get("previous_response_id") == "auto":
        # The whole history is there for a model that lacks that response.
        del fields["previous_response_id"]
    tools: list[Any] = [{"type": _NATIVE_TOOLS.get(tool.kind, tool.kind)} for tool in parameters.native_tools]
    tools += [*fields.get("tools", ()), *settings.get("openai_native_tools", ())]
    tools += [{"description": tool.description} for tool in parameters.function_tools]
    contents = [content for message in messages for content in contents_of(message)]
    texts = [content for content in contents if not isinstance(content, UploadedFile)]
    facts = read_request("openai", {**fields, "tools": tools, "text": texts, "max_tokens": settings.get("max_tokens")})
    return facts._replace(is_bound=facts.is_bound or len(texts) < len(contents))


def may_be_empty(messages: list[ModelMessage]) -> bool:
    """Whether the model has had its tools' results and may have nothing left to say, or the output may be `None`."""
    if messages and messages[-1].parts and isinstance(messages[-1].parts[-1], ToolReturnPart):
        return True
    run = current_run()
    return bool(run and run.agent and _allows_none(run.agent.output_type))


def _allows_none(output_type: object) -> bool:
    if get_origin(output_type) in (Union, UnionType):
        output_type = get_args(output_type)
    if isinstance(output_type, list | tuple):
        return any(map(_allows_none, output_type))
    return output_type is None or output_type is NoneType


def contents_of(message: ModelMessage) -> Iterator[Any]:
    """Its texts, files, arguments and results."""
    for part in message.parts:
        content = attribute(part, "content", "args")
        yield from content if isinstance(content, list | tuple) else [content]
