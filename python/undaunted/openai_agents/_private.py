"""Every private name of the Agents SDK that we use, each for something that its public API has no way to do."""

from __future__ import annotations

import copy
from contextlib import AbstractContextManager
from typing import Any

from agents import Model, ModelSettings, RunContextWrapper

from undaunted._agent.internals import Internals

_internals = Internals("undaunted.openai_agents", "openai-agents", "0.30")
_retries_disabled = _internals.get("agents.models._retry_runtime:provider_managed_retries_disabled")
_internals.require(Model, "_cleanup_on_run_end", "_get_request_settings")
_internals.require(RunContextWrapper(None), "_tool_invocations")


def client_retries(*, allowed: bool) -> AbstractContextManager[None]:
    """Says whether the SDK's models may use their clients as they are, or must turn the clients' retries off."""
    manager: AbstractContextManager[None] = _retries_disabled(not allowed)
    return manager


def client_of(model: Model) -> Any:
    """The OpenAI client in one of the SDK's two models for it."""
    _internals.require(model, "_client")
    return vars(model)["_client"]


def with_client(model: Model, client: object) -> Model:
    twin = copy.copy(model)
    vars(twin)["_client"] = client
    return twin


def suited(model: Model, settings: ModelSettings, *, prompt: Any, has_tools: bool) -> ModelSettings:
    """The settings, without those of a model's defaults that this request cannot have."""
    implicit = {name for name in ("reasoning", "verbosity") if getattr(settings, name) is not None}
    return model._get_request_settings(settings, prompt=prompt, has_tools=has_tools, implicit_fields=implicit)


def first_call_id(context: RunContextWrapper[Any]) -> str | None:
    """That of the run's first tool call. Nothing public names a run, and stays the same when it is resumed."""
    return next(iter(context._tool_invocations), None)


class RunCleanup:
    """Passes on the end of a run, at which a model closes the WebSocket that it opened for that run."""

    def _models_in_use(self) -> list[Model]:
        raise NotImplementedError

    async def _cleanup_on_run_end(self, owner: object) -> None:
        for model in self._models_in_use():
            await model._cleanup_on_run_end(owner)
