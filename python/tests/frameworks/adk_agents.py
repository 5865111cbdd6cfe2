"""Real ADK agents and models, aimed at a loopback provider."""

from anthropic import AsyncAnthropic
from google.adk.agents import LlmAgent, RunConfig
from google.adk.agents.run_config import StreamingMode
from google.adk.models import Gemini
from google.adk.models.anthropic_llm import AnthropicLlm
from google.adk.runners import InMemoryRunner
from google.genai import types


def gemini(provider, model="gemini-2.5-flash", **options):
    return Gemini(model=model, base_url=provider.url, client_kwargs={"api_key": "dummy", "vertexai": False}, **options)


def claude(provider):
    return AnthropicLlm(model="claude", client=AsyncAnthropic(base_url=provider.url, api_key="dummy"))


class Chat:
    """A session with an agent, and every event in it."""

    def __init__(self, model, tools=()):
        self.runner = InMemoryRunner(LlmAgent(name="agent", model=model, tools=list(tools)))
        self.events = []

    async def start(self):
        self.session = await self.runner.session_service.create_session(app_name=self.runner.app_name, user_id="u")
        return {"user_id": "u", "session_id": self.session.id}

    async def say(self, part="go", *, stream=False):
        if not self.events:
            await self.start()
        config = RunConfig(streaming_mode=StreamingMode.SSE if stream else StreamingMode.NONE)
        message = types.UserContent(part)
        run = self.runner.run_async(user_id="u", session_id=self.session.id, new_message=message, run_config=config)
        async for event in run:
            self.events.append(event)
        return self

    def text(self, *, partial=False):
        events = [event for event in self.events if event.content and bool(event.partial) == partial]
        return "".join(part.text or "" for event in events for part in event.content.parts)

    def results(self):
        return [response.response for event in self.events for response in event.get_function_responses()]
