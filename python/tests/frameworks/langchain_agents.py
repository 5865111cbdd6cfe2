"""Real LangChain agents and models, aimed at a loopback provider."""

import asyncio
from dataclasses import dataclass

from langchain_anthropic import ChatAnthropic
from langchain_core.messages import AIMessage, ToolMessage
from langchain_openai import ChatOpenAI

ASK = {"messages": [("user", "go")]}


def thread(name="one"):
    return {"configurable": {"thread_id": name}}


def gpt(provider, **options):
    return ChatOpenAI(model="m", base_url=f"{provider.url}/v1", api_key="dummy", **options)


def gpt_responses(provider, **options):
    return gpt(provider, use_responses_api=True, **options)


def claude(provider, **options):
    return ChatAnthropic(model="m", base_url=provider.url, api_key="dummy", max_tokens=100, **options)


def tool_messages(state):
    return [message for message in state["messages"] if isinstance(message, ToolMessage)]


def answer(state):
    return state["messages"][-1].text


@dataclass
class Driver:
    is_async: bool

    def invoke(self, runnable, value=ASK, config=None):
        return asyncio.run(runnable.ainvoke(value, config)) if self.is_async else runnable.invoke(value, config)

    def batch(self, runnable, values, **options):
        return asyncio.run(runnable.abatch(values, **options)) if self.is_async else runnable.batch(values, **options)

    def stream(self, runnable, into, value=ASK, **options):
        """Appends each item to `into`, so that what came before an error can be seen."""

        async def read():
            async for item in runnable.astream(value, **options):
                into.append(item)

        if self.is_async:
            asyncio.run(read())
        else:
            for item in runnable.stream(value, **options):
                into.append(item)

    def watch(self, agent):
        """Runs an agent as a chat window would."""
        items, error = [], None
        try:
            self.stream(agent, items, stream_mode="messages")
        except Exception as raised:
            error = raised
        chunks = [message for message, _ in items if isinstance(message, AIMessage)]
        calls = [call for chunk in chunks for call in getattr(chunk, "tool_call_chunks", ())]
        return Seen("".join(chunk.text for chunk in chunks), "".join(call["args"] or "" for call in calls), error)


@dataclass
class Seen:
    text: str
    arguments: str = ""
    error: Exception | None = None
