"""ADK's `LiteLlm`, wrapped and bare. scripts/test-oldest runs this, since LiteLLM needs an older `openai`."""

import os

os.environ["LITELLM_LOCAL_MODEL_COST_MAP"] = "True"  # Or importing it fetches a price list.

import pytest
from adk_agents import gemini
from adk_parity import Build, earlier_call
from faulty_provider import Answer, Error
from google.adk.agents import LlmAgent
from google.adk.agents.run_config import StreamingMode
from google.adk.models.lite_llm import LiteLlm
from transcripts import transcript
from undaunted.adk import ResilientLlm


def lite(server):
    return LiteLlm(model="openai/m", api_base=f"{server.url}/v1", api_key="dummy")


def find(number: int) -> dict:
    """Finds an order."""
    return {"found": number}


@pytest.mark.parametrize("mode", [StreamingMode.NONE, StreamingMode.SSE])
async def test_wrapping_changes_nothing(provider, store, mode):
    seen = []
    for build in (Build(None), Build({"store": store})):
        server = provider(Answer(tool="find", args={"number": 2}), Answer("it is found"))
        agent = LlmAgent(name="agent", model=build.model(lite(server)), tools=build.tools(find))
        await (await build.start(agent, history=earlier_call())).say(streaming_mode=mode)
        build.requests = server.requests
        # For a stream LiteLLM counts the tokens itself, those of random ids included.
        seen.append(transcript(build.seen(), without={"usage_metadata"} if mode is StreamingMode.SSE else ()))
        assert [each["tool_call_id"] for each in server.requests[0]["messages"] if each["role"] == "tool"] == ["adk-1"]
    assert seen[1] == seen[0]


async def test_as_geminis_fallback_it_pairs_each_call_with_its_result(provider):
    backup = provider(Answer("ok"))
    model = ResilientLlm(gemini(provider(Error(503))), fallbacks=[lite(backup)], max_retries=0)
    await (await Build(None).start(LlmAgent(name="agent", model=model), history=earlier_call("adk-a", "adk-b"))).say()
    messages = backup.requests[0]["messages"]
    calls = [call["id"] for message in messages for call in message.get("tool_calls") or ()]
    assert len(set(filter(None, calls))) == 2
    assert calls == [message["tool_call_id"] for message in messages if message["role"] == "tool"]
