"""LangChain and ADK repair a broken history as the proxy does."""

import anthropic
import pytest
from google.adk.models import Gemini
from google.adk.models.anthropic_llm import AnthropicLlm
from google.adk.models.llm_request import LlmRequest
from google.genai import types
from langchain.agents import create_agent
from langchain_anthropic import ChatAnthropic
from langchain_core.messages import AIMessage, HumanMessage, ToolMessage
from langchain_core.tools import tool
from langchain_openai import ChatOpenAI
from undaunted.adk import ResilientLlm
from undaunted.langchain import ResilienceMiddleware

INTERRUPTED = [
    HumanMessage("1?"),
    AIMessage("", tool_calls=[{"id": "call_1", "name": "double", "args": {"n": 1}}]),
    HumanMessage("Well?"),
    ToolMessage("stray", tool_call_id="call_lost"),
    HumanMessage("3?"),
]


def langchain_agent(target, ran, **options):
    @tool
    def double(n: int) -> int:
        """Doubles a number."""
        ran.append(n)
        return 2 * n

    if target.api == "messages":
        model = ChatAnthropic(model="m", base_url=target.url, api_key="dummy", max_tokens=100)
    else:
        model = ChatOpenAI(model="m", base_url=target.url, api_key="dummy")
    return create_agent(model, [double], middleware=[ResilienceMiddleware(safe=["double"], **options)])


@pytest.mark.parametrize("api", ["chat", "messages"])
def test_langchain_goes_on_after_an_interrupted_call_without_running_it(api, provider):
    target, ran, reports = provider(api), [], []
    state = langchain_agent(target, ran, on_report=reports.append).invoke({"messages": INTERRUPTED})
    assert (state["messages"][-1].text, ran, len(state["messages"])) == ("They are 6.", [3], len(INTERRUPTED) + 3)
    history = target.requests[-1].history
    assert (history[2][0], "outcome is unknown" in history[2][1]) == ("result", True)
    assert [kind for kind, text in history if "stray" in text] == ["user"]
    assert [attempt.changes for attempt in reports[0].attempts] == [(), ("repaired the history",)]


def test_langchain_drops_reasoning_that_is_refused_and_can_be_told_not_to(provider):
    target = provider("messages")
    blocks = [{"type": "thinking", "thinking": "Hmm.", "signature": "forged"}, {"type": "text", "text": "Hello."}]
    question = {"messages": [HumanMessage("Hi"), AIMessage(blocks), HumanMessage("3?")]}
    assert langchain_agent(target, []).invoke(question)["messages"][-1].text == "They are 6."
    with pytest.raises(anthropic.BadRequestError, match="signature"):
        langchain_agent(target, [], on_broken_history="fail").invoke(question)


@pytest.mark.parametrize("api", ["gemini", "messages"])
async def test_adk_goes_on_after_an_interrupted_call(api, provider):
    target = provider(api)
    if api == "gemini":
        model = Gemini(model="gemini-3", base_url=target.url, client_kwargs={"api_key": "dummy", "vertexai": False})
    else:
        model = AnthropicLlm(model="claude", client=anthropic.AsyncAnthropic(base_url=target.url, api_key="dummy"))
    call = types.Part(function_call=types.FunctionCall(id="call_1", name="double", args={"n": 1}))
    contents = [types.UserContent("1?"), types.ModelContent([call]), types.UserContent("Hi")]
    request = LlmRequest(model=model.model, contents=contents, config={"system_instruction": "Be brief."})
    [response] = [response async for response in ResilientLlm(model).generate_content_async(request)]
    assert (response.content.parts[0].text, len(request.contents[2].parts)) == ("Hello.", 1)
    assert ["outcome is unknown" in text for kind, text in target.requests[-1].history if kind == "result"] == [True]
