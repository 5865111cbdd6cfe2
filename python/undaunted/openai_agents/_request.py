"""One of the runner's requests: what it asks of its provider, and what each model is sent for it."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

from agents import FunctionTool, ItemHelpers, ModelSettings, Tool
from agents.models import get_default_model_settings

from undaunted._agent.request import RequestFacts, read_request
from undaunted._classify.lineage import attribute
from undaunted.openai_agents._private import suited
from undaunted.openai_agents._target import TargetModel

_CACHE_KEY = "prompt_cache_key"
_POSITIONAL = ("system_instructions", "input", "model_settings", "tools", "output_schema", "handoffs", "tracing")


@dataclass(frozen=True)
class Request:
    """A model gets each argument as we did, by position or by name, since its own parameters may allow only that."""

    positional: tuple[Any, ...]
    keywords: Mapping[str, Any]

    def get(self, name: str) -> Any:
        return {**dict(zip(_POSITIONAL, self.positional, strict=False)), **self.keywords}.get(name)

    @property
    def may_be_empty(self) -> bool:
        """Whether the model has had its tools' results, and so may have nothing left to say."""
        items, schema = self.get("input"), self.get("output_schema")
        last = items[-1] if isinstance(items, list) and items else {}
        return str(last.get("type")).endswith("_output") and (schema is None or schema.is_plain_text())

    @property
    def has_stored_history(self) -> bool:
        """Whether the provider holds the earlier part of the history, so that the input is not the whole of it."""
        return any(map(self.get, ("previous_response_id", "conversation_id")))

    def history(self, _target: int) -> list[Any]:
        return ItemHelpers.input_to_new_input_list(self.get("input"))

    def facts(self) -> RequestFacts:
        get, settings = self.get, self.get("model_settings")
        fields = {
            "instructions": get("system_instructions"),
            "input": get("input"),
            "tools": list(map(_declaration, get("tools"))),
            "max_output_tokens": settings.max_tokens,
            "previous_response_id": get("previous_response_id"),
            "conversation": get("conversation_id"),
            "prompt": get("prompt"),
            **(settings.extra_args or {}),
            **(settings.extra_body if isinstance(settings.extra_body, Mapping) else {}),
        }
        return read_request("openai", {name: value for name, value in fields.items() if value is not None})

    def for_target(self, target: TargetModel, history: list[Any] | None, *, is_fallback: bool) -> Request:
        changes = {"input": history or self.get("input"), "model_settings": self._settings(target, is_fallback)}
        positional = (changes.get(name, value) for name, value in zip(_POSITIONAL, self.positional, strict=False))
        keywords = {name: changes.get(name, value) for name, value in self.keywords.items()}
        return Request((*positional, *self.positional[len(_POSITIONAL) :]), keywords)

    def _settings(self, target: TargetModel, is_fallback: bool) -> ModelSettings:
        settings: ModelSettings = self.get("model_settings")
        extra = settings.extra_args or {}
        # The runner makes up this key for OpenAI's own models, and another provider may refuse it.
        if is_fallback and str(extra.get(_CACHE_KEY)).startswith("agents-sdk:"):
            settings = replace(settings, extra_args={name: extra[name] for name in extra if name != _CACHE_KEY} or None)
        # An agent that has no settings gives a model's name its defaults, and ours looks to it like no name.
        is_unset = replace(settings, extra_args=None) == ModelSettings() and extra.keys() <= {_CACHE_KEY}
        name, model = target.given, target.if_available()
        if not (is_unset and isinstance(name, str) and model):
            return settings
        defaults = ("/" in name and model.get_default_model_settings()) or get_default_model_settings(name)
        has_tools = bool(self.get("tools") or self.get("handoffs"))
        return suited(model, defaults.resolve(settings), prompt=self.get("prompt"), has_tools=has_tools)


def _declaration(tool: Tool) -> Mapping[str, Any]:
    """As much of the tool's form in the Responses API as shows whether the provider runs it, and on what."""
    if isinstance(tool, FunctionTool) or attribute(tool, "executor", "editor", "computer", "on_invoke_tool"):
        return {"type": "function", "description": attribute(tool, "description")}
    if isinstance(config := attribute(tool, "tool_config"), Mapping):
        return config
    details = {name: attribute(tool, name) for name in ("environment", "vector_store_ids")}
    return {"type": tool.name, **{name: value for name, value in details.items() if value is not None}}
