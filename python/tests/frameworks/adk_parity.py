"""Builds one ADK agent bare or wrapped, and records all that its user and its model see."""

import copy

from google.adk.agents import LlmAgent, RunConfig
from google.adk.apps import App
from google.adk.events import Event
from google.adk.models import BaseLlm, LlmResponse
from google.adk.runners import InMemoryRunner
from google.genai import types
from transcripts import transcript
from undaunted.adk import ResilientLlm, resilient_tools


def call(name, **args):
    return types.Part.from_function_call(name=name, args=args)


def earlier_call(*ids):
    """A turn of calls that came with no id, as Gemini's do, so that ADK made them up."""
    names = [{"id": each, "name": "find"} for each in ids or ["adk-1"]]
    asked = [types.Part(function_call=types.FunctionCall(**each, args={"number": 1})) for each in names]
    told = [types.Part(function_response=types.FunctionResponse(**each, response={"found": 1})) for each in names]
    return [
        Event(author="user", content=types.UserContent("hi")),
        Event(author="agent", content=types.ModelContent(asked)),
        Event(author="agent", content=types.UserContent(told)),
    ]


class Scripted(BaseLlm):
    """Gives its turns in order, each a text, a part or a list of parts, and then says "done"."""

    turns: list
    requests: list

    async def generate_content_async(self, llm_request, stream=False):
        turn = self.turns.pop(0) if self.turns else "done"
        # A wrapped model is told not to retry.
        self.requests.append(llm_request.model_dump(exclude_none=True, exclude={"config": {"http_options"}}))
        yield LlmResponse(content=types.ModelContent(copy.deepcopy(turn)))


class Build:
    """With `options`, for `resilient_tools`, it wraps each model and tool. With `None` it wraps nothing."""

    def __init__(self, options):
        self.options = options
        self.events, self.requests, self.notes = [], [], []

    def model(self, model):
        return model if self.options is None else ResilientLlm(model)

    def tools(self, *tools):
        return list(tools) if self.options is None else resilient_tools(tools, **self.options)

    def agent(self, tools, *turns, name="agent", model="scripted", **fields):
        model = Scripted(model=model, turns=list(turns), requests=[])
        self.requests.append(model.requests)
        return LlmAgent(name=name, model=self.model(model), tools=self.tools(*tools), **fields)

    async def start(self, root, *, history=(), **app):
        self.runner = InMemoryRunner(app=App(name="app", root_agent=root, **app))
        self.session = await self.runner.session_service.create_session(app_name="app", user_id="u")
        for event in history:
            await self.runner.session_service.append_event(self.session, event)
        return self

    async def say(self, part="go", **config):
        ids, message = {"user_id": "u", "session_id": self.session.id}, types.UserContent(part)
        async for event in self.runner.run_async(**ids, new_message=message, run_config=RunConfig(**config)):
            self.events.append(event.model_copy(deep=True))
        self.session = await self.runner.session_service.get_session(app_name="app", **ids)

    async def run(self, root, **config):
        await (await self.start(root)).say(**config)

    async def answer(self, response):
        """Answers the latest call, which is a question or a long-running tool's."""
        question = [call for event in self.events for call in event.get_function_calls()][-1]
        reply = types.FunctionResponse(id=question.id, name=question.name, response=response)
        await self.say(types.Part(function_response=reply))

    def results(self):
        return [response.response for event in self.events for response in event.get_function_responses()]

    def seen(self):
        parts = {"notes": self.notes, "state": self.session.state, "events": self.events, "requests": self.requests}
        return transcript(parts, without={"timestamp"})
