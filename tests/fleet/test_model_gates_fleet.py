"""A proxy and a framework's model that call one target share its gate through Redis."""

import asyncio
from contextlib import suppress

import pytest
from fleet_parts import Provider, fleet, until
from google.adk.agents import LlmAgent
from google.adk.models import Gemini
from google.adk.runners import InMemoryRunner
from langchain.agents import create_agent
from langchain_anthropic import ChatAnthropic
from langchain_openai import ChatOpenAI
from undaunted.adk import ResilientLlm
from undaunted.langchain import ResilienceMiddleware

FRAGILE = {"max_retries": 0, "failure_threshold": 1, "cooldown": 3600}
MESSAGES = '{"model": "m", "messages": []}'


def call_openai(url, store):
    model = ChatOpenAI(model="m", base_url=f"{url}/v1", api_key="dummy")
    create_agent(model, middleware=[ResilienceMiddleware(store=store, **FRAGILE)]).invoke({"messages": "go"})


def call_anthropic(url, store):
    model = ChatAnthropic(model="m", base_url=url, api_key="dummy", max_tokens=1)
    create_agent(model, middleware=[ResilienceMiddleware(store=store, **FRAGILE)]).invoke({"messages": "go"})


def call_gemini(url, store):
    model = Gemini(model="gemini-m", base_url=url, client_kwargs={"api_key": "dummy", "vertexai": False})
    agent = LlmAgent(name="agent", model=ResilientLlm(model, store=store, **FRAGILE))
    asyncio.run(InMemoryRunner(agent).run_debug("go", quiet=True))


@pytest.mark.parametrize(
    ("call", "path", "body"),
    [
        (call_openai, "/openai/chat/completions", MESSAGES),
        (call_anthropic, "/anthropic/v1/messages", MESSAGES),
        (call_gemini, "/gemini/v1beta/models/gemini-m:generateContent", '{"contents": []}'),
    ],
    ids=["langchain openai", "langchain anthropic", "adk gemini"],
)
def test_an_outage_that_an_agent_meets_holds_the_proxy_back(undaunted, tmp_path, redis, call, path, body):
    with Provider() as provider, fleet(1, undaunted, tmp_path, provider, redis.url, 'when_open = "fail"') as [proxy]:
        provider.answer(503)
        with suppress(Exception):
            call(provider.url, redis.url)
        until(lambda: proxy.gate()["circuit"] == "open", "the gate to be shared")
        assert (proxy.request("POST", path, body)[0], len(provider.log)) == (503, 1)
        assert len(proxy.gates()) == 1
