"""An agent with `ResilientLlm` on Gemini for a model's rows, and with `resilient_tools` on a fake for a tool's."""

import wires
from google.adk.agents import LlmAgent, RunConfig
from google.adk.agents.run_config import StreamingMode
from google.adk.models import BaseLlm, Gemini, LlmResponse
from google.adk.runners import InMemoryRunner
from google.genai import types
from undaunted.adk import ResilientLlm, resilient_tools

from fronts.base import Front, Result
from fronts.clients import agent_tool_options, shared_options, use_tool_async


class ToolUser(BaseLlm):
    """Calls the tool A with the amount that it is told, and then says no more."""

    async def generate_content_async(self, llm_request, stream=False):
        told = llm_request.contents[-1].parts[0].text
        part = types.Part.from_function_call(name="A", args={"amount": int(told)}) if told else types.Part(text=".")
        yield LlmResponse(content=types.ModelContent(part))


def tool(target):
    async def use(amount: int) -> str:
        """Uses the target."""
        return await use_tool_async(target, amount)

    use.__name__ = target.name
    return use


def note(text: str, tool_context) -> str:
    """Takes a note, and ends the turn."""
    tool_context.actions.skip_summarization = True
    return "noted"


class Adk(Front):
    title = "Google ADK"
    calls = frozenset({"model", "stream", "tool", "write"})
    options = frozenset({"hold", "retry_on", "rules", "key", "verify", "deduplicated"})
    wire = staticmethod(wires.gemini)

    def open(self):
        if self.row.is_model:
            key = {"api_key": "dummy", "vertexai": False}
            first, *fallbacks = (Gemini(model="gemini-m", base_url=it.url, client_kwargs=key) for it in self.targets)
            model, tools = ResilientLlm(first, fallbacks=fallbacks, **shared_options(self.row)), [note]
        else:
            first, *fallbacks = map(tool, self.targets)
            options = agent_tool_options(self, [target.name for target in self.targets])
            model, tools = ToolUser(model="fake"), resilient_tools([first], fallbacks={"A": fallbacks}, **options)
        self.runner = InMemoryRunner(LlmAgent(name="agent", model=model, tools=tools))
        self.run = self.event_loop()
        self.session = self.run(self.new_session())

    async def new_session(self):
        return (await self.runner.session_service.create_session(app_name=self.runner.app_name, user_id="u")).id

    def call(self, amount):
        return self.run(self.converse(amount))

    async def converse(self, amount):
        # One session takes one turn at a time.
        session = await self.new_session() if self.row.callers else self.session
        config = RunConfig(streaming_mode=StreamingMode.SSE if self.row.call == "stream" else StreamingMode.NONE)
        message, shown, result = types.UserContent(str(amount)), "", Result("answer", "")
        try:
            async for event in self.runner.run_async(
                user_id="u", session_id=session, new_message=message, run_config=config
            ):
                text = "".join(part.text or "" for part in (event.content and event.content.parts) or ())
                if event.partial:
                    shown += text
                # ADK itself puts that code on an empty answer that it is handed.
                elif self.row.is_model and event.error_code not in (None, "MODEL_RETURNED_NO_CONTENT"):
                    result = Result.failure(f"{event.error_code} {event.error_message}", shown)
                elif self.row.is_model:
                    result = Result("answer", shown or text)
                for reply in () if self.row.is_model else event.get_function_responses():
                    error = reply.response.get("error")
                    result = Result.failure(error) if error else Result("answer", str(reply.response))
        except Exception as error:
            return Result.raised(error, shown)
        return result
