"""Every private name of Pydantic AI that we use, each for something that its public API has no way to do."""

from __future__ import annotations

from collections.abc import AsyncGenerator
from contextlib import AsyncExitStack, asynccontextmanager
from typing import Any

from pydantic_ai import RunContext
from pydantic_ai.models import Model

from undaunted._agent.internals import Internals

_internals = Internals("undaunted.pydantic_ai", "pydantic-ai-slim", "2.84")
_current_run = _internals.get("pydantic_ai._run_context:get_current_run_context")
_internals.require(Model, "_refresh_http_client", "_run_scope")


def current_run() -> RunContext[Any] | None:
    """A model is given this only with a request for a stream."""
    context: RunContext[Any] | None = _current_run()
    return context


class RunHooks:
    """Tells the fallbacks too of each run, so that they replace a client that another event loop has used."""

    def _models(self) -> list[Model]:
        raise NotImplementedError

    def _refresh_http_client(self) -> None:
        for model in self._models():
            model._refresh_http_client()

    @asynccontextmanager
    async def _run_scope(self) -> AsyncGenerator[None, None]:
        async with AsyncExitStack() as stack:
            for model in self._models():
                await stack.enter_async_context(model._run_scope())
            yield
