"""The Agents SDK's own models, pointed at a provider on loopback, with their clients' retries left on."""

import ssl
import sys
from pathlib import Path

import openai
from agents import OpenAIChatCompletionsModel, OpenAIResponsesModel, Runner, set_trace_processors, set_tracing_disabled
from agents.mcp import MCPServerStdio

# The SDK sends traces to OpenAI unless it is told not to.
set_tracing_disabled(True)
set_trace_processors([])

QUICK = {"initial_delay": 0.001, "max_retries": 3}
# Loading the system's certificates for each client would be most of a test's time.
_NO_CERTIFICATES = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)


def client(server):
    http_client = openai.DefaultAsyncHttpxClient(verify=_NO_CERTIFICATES)
    return openai.AsyncOpenAI(base_url=server.url, api_key="dummy", http_client=http_client)


def chat(server):
    return OpenAIChatCompletionsModel("m", client(server))


def responses(server):
    return OpenAIResponsesModel("m", client(server))


def kiosk(charges):
    arguments = [str(Path(__file__).with_name("kiosk_server.py")), str(charges)]
    return MCPServerStdio({"command": sys.executable, "args": arguments}, client_session_timeout_seconds=120)


async def answer(agent, *, streamed, **options):
    if not streamed:
        return (await Runner.run(agent, "Hello?", **options)).final_output
    run = Runner.run_streamed(agent, "Hello?", **options)
    events = [event.data async for event in run.stream_events() if event.type == "raw_response_event"]
    return "".join(event.delta for event in events if event.type == "response.output_text.delta") or run.final_output
