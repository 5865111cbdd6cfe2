"""An agent with `ResilienceMiddleware`: on `ChatOpenAI` for a model's rows, and on a fake model for a tool's."""

import uuid

from langchain.agents import create_agent
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage, ToolMessage
from langchain_core.outputs import ChatGeneration, ChatResult
from langchain_core.tools import StructuredTool
from langchain_openai import ChatOpenAI
from undaunted.langchain import ResilienceMiddleware

from fronts.base import Front, Result
from fronts.clients import agent_tool_options, shared_options, use_tool


class ToolUser(BaseChatModel):
    """Calls the tool A with the amount that it is told, and then says no more."""

    _llm_type = "tool user"

    def bind_tools(self, tools, **options):
        return self

    def _generate(self, messages, *arguments, **options):
        last = messages[-1]
        calls = [] if isinstance(last, ToolMessage) else [{"name": "A", "args": {"amount": int(last.text)}}]
        message = AIMessage("", tool_calls=[call | {"id": uuid.uuid4().hex} for call in calls])
        return ChatResult(generations=[ChatGeneration(message=message)])


def tool(target):
    def use(amount: int) -> str:
        return use_tool(target, amount)

    return StructuredTool.from_function(use, name=target.name, description="Uses the target.")


def note(text: str) -> str:
    """Takes a note, and ends the turn."""
    return "noted"


class LangChain(Front):
    title = "LangChain"
    calls = frozenset({"model", "stream", "tool", "write"})
    options = frozenset({"hold", "retry_on", "rules", "key", "verify", "deduplicated"})

    def open(self):
        if self.row.is_model:
            model, *fallbacks = (ChatOpenAI(model="m", base_url=it.url, api_key="dummy") for it in self.targets)
            middleware = ResilienceMiddleware(fallbacks=fallbacks, on_failure="error", **shared_options(self.row))
            self.agent = create_agent(
                model, [StructuredTool.from_function(note, return_direct=True)], middleware=[middleware]
            )
        else:
            first, *fallbacks = map(tool, self.targets)
            options = agent_tool_options(self, [target.name for target in self.targets])
            middleware = ResilienceMiddleware(models=False, tool_fallbacks={"A": fallbacks}, **options)
            self.agent = create_agent(ToolUser(), [first], middleware=[middleware])

    def call(self, amount):
        question, config, shown = {"messages": str(amount)}, {"configurable": {"thread_id": "chat"}}, ""
        try:
            if self.row.call == "stream":
                for chunk, _ in self.agent.stream(question, config, stream_mode="messages"):
                    shown += chunk.text
                return Result("answer", shown)
            messages = self.agent.invoke(question, config)["messages"]
        except Exception as error:
            return Result.raised(error, shown)
        reply = messages[-1 if self.row.is_model else -2]
        return Result.failure(reply.text) if getattr(reply, "status", "") == "error" else Result("answer", reply.text)
