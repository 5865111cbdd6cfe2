"""An agent with `ResilientModel` on the chat model for a model's rows, and with `resilient_tools` for a tool's."""

import json
import uuid

from agents import Agent, Model, ModelResponse, OpenAIChatCompletionsModel, RunConfig, Runner, Usage, function_tool
from openai.types.responses import ResponseFunctionToolCall
from undaunted.openai_agents import ResilientModel, resilient_tools

from fronts.base import Front, Result
from fronts.clients import agent_tool_options, async_tool, openai_client, shared_options

CONFIG = RunConfig(tracing_disabled=True, group_id="chat")


class ToolUser(Model):
    """Calls the tool A with the amount that it is told."""

    async def get_response(self, system_instructions, input, *arguments, **keywords):
        text = json.dumps({"amount": int(input[0]["content"])})
        call = ResponseFunctionToolCall(type="function_call", name="A", call_id=uuid.uuid4().hex, arguments=text)
        return ModelResponse([call], Usage(), None)

    def stream_response(self, *arguments, **keywords):
        raise NotImplementedError


@function_tool
def note(text: str) -> str:
    """Takes a note."""
    return "noted"


class OpenAiAgents(Front):
    title = "OpenAI Agents SDK"
    calls = frozenset({"model", "stream", "tool", "write"})
    options = frozenset({"hold", "retry_on", "rules", "key", "verify", "deduplicated"})

    def open(self):
        if self.row.is_model:
            first, *fallbacks = (OpenAIChatCompletionsModel("m", openai_client(target)) for target in self.targets)
            model, tools = ResilientModel(first, fallbacks=fallbacks, **shared_options(self.row)), [note]
        else:
            tools = (async_tool(target) for target in self.targets)
            first, *fallbacks = (function_tool(tool, failure_error_function=lambda *_: "Error.") for tool in tools)
            options = agent_tool_options(self, [target.name for target in self.targets])
            model, tools = ToolUser(), resilient_tools([first], fallbacks={"A": fallbacks}, **options)
        self.agent = Agent(name="agent", model=model, tools=tools, tool_use_behavior="stop_on_first_tool")
        self.run = self.event_loop()

    def call(self, amount):
        return self.run(self.converse(amount))

    async def converse(self, amount):
        shown = ""
        try:
            if self.row.call == "stream":
                async for event in Runner.run_streamed(self.agent, "Hello?", run_config=CONFIG).stream_events():
                    if event.type == "raw_response_event" and event.data.type == "response.output_text.delta":
                        shown += event.data.delta
                return Result("answer", shown)
            text = (await Runner.run(self.agent, str(amount), run_config=CONFIG)).final_output
        except Exception as error:
            return Result.raised(error, shown)
        return Result.failure(text) if text.startswith("Error") else Result("answer", text)
