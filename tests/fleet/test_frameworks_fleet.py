"""The integrations with agent frameworks share their gates through the store that they are given."""

from contextlib import suppress

from fleet_parts import until
from google.adk.agents import LlmAgent
from google.adk.models import BaseLlm, LlmResponse
from google.adk.runners import InMemoryRunner
from google.genai import types
from langchain.agents import create_agent
from langchain_core.language_models import GenericFakeChatModel
from langchain_core.messages import AIMessage
from undaunted.adk import ResilientLlm, resilient_tools
from undaunted.langchain import ResilienceMiddleware

FRAGILE = {"max_retries": 0, "failure_threshold": 1, "cooldown": 3600}


def search() -> str:
    """Searches."""
    raise TimeoutError


class Oracle(GenericFakeChatModel):
    def bind_tools(self, tools, **options):
        return self


class Sibyl(BaseLlm):
    async def generate_content_async(self, llm_request, stream=False):
        if len(llm_request.contents) > 1:
            raise TimeoutError
        yield LlmResponse(content=types.ModelContent(types.Part.from_function_call(name="search", args={})))


def test_the_middlewares_outages_reach_the_fleet(redis):
    def messages():
        yield AIMessage("", tool_calls=[{"name": "search", "args": {}, "id": "1"}])
        raise TimeoutError

    middleware = ResilienceMiddleware(safe=["search"], store=redis.url, on_failure="continue", **FRAGILE)
    create_agent(Oracle(messages=messages()), [search], middleware=[middleware]).invoke({"messages": "go"})
    until(lambda: all(name in redis.ask("keys", "*") for name in ("search", "Oracle")), "both gates to be shared")


async def test_an_adk_agents_outages_reach_the_fleet(redis):
    model = ResilientLlm(Sibyl(model="sibyl"), store=redis.url, **FRAGILE)
    tools = resilient_tools([search], safe=["search"], store=redis.url, **FRAGILE)
    with suppress(TimeoutError):
        await InMemoryRunner(LlmAgent(name="agent", model=model, tools=tools)).run_debug("go", quiet=True)
    until(lambda: all(name in redis.ask("keys", "*") for name in ("search", "sibyl")), "both gates to be shared")
