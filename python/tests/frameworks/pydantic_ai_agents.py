"""Pydantic AI's own models, pointed at a provider on loopback, with their SDKs' retries left on."""

import ssl
import sys
from pathlib import Path

import httpx2
import pytest
from pydantic_ai.models.openai import OpenAIChatModel, OpenAIResponsesModel
from pydantic_ai.providers.openai import OpenAIProvider

QUICK = {"initial_delay": 0.001, "max_retries": 3}
# Loading the system's certificates for each client would be most of a test's time.
_NO_CERTIFICATES = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)


def _access(server):
    return {
        "base_url": server.url,
        "api_key": "dummy",
        "http_client": httpx2.AsyncClient(verify=_NO_CERTIFICATES, timeout=600),
    }


def chat(server, **options):
    return OpenAIChatModel("m", provider=OpenAIProvider(**_access(server)), **options)


def responses(server):
    return OpenAIResponsesModel("m", provider=OpenAIProvider(**_access(server)))


def claude(server):
    from pydantic_ai.models.anthropic import AnthropicModel
    from pydantic_ai.providers.anthropic import AnthropicProvider

    return AnthropicModel("m", provider=AnthropicProvider(**_access(server)))


def gemini(server):
    from pydantic_ai.models.google import GoogleModel
    from pydantic_ai.providers.google import GoogleProvider

    return GoogleModel("m", provider=GoogleProvider(**_access(server)))


def kiosk(charges, **options):
    from fastmcp.client.transports import StdioTransport
    from pydantic_ai.mcp import MCPToolset

    arguments = [str(Path(__file__).with_name("kiosk_server.py")), str(charges)]
    return MCPToolset(StdioTransport(sys.executable, arguments, keep_alive=False), init_timeout=120, **options)


# Importing their SDKs takes seconds.
CLAUDE, GEMINI = (pytest.param(model, marks=pytest.mark.slow) for model in (claude, gemini))


async def answer(agent, *, streamed, **options):
    if not streamed:
        return (await agent.run("Hello?", **options)).output
    async with agent.run_stream("Hello?", **options) as run:
        return "".join([piece async for piece in run.stream_text(delta=True, debounce_by=None)])
