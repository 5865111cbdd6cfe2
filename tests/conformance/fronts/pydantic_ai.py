"""An agent with `ResilientModel` on OpenAI's chat model for a model's rows, and with `ResilientTools` for a tool's."""

from pydantic_ai import Agent, Tool
from pydantic_ai.messages import ModelResponse, PartDeltaEvent, PartStartEvent, TextPart, ToolCallPart
from pydantic_ai.models.function import FunctionModel
from pydantic_ai.models.openai import OpenAIChatModel
from pydantic_ai.providers.openai import OpenAIProvider
from undaunted.pydantic_ai import ResilientModel, ResilientTools

from fronts.base import Front, Result
from fronts.clients import agent_tool_options, async_tool, openai_client, shared_options


async def use_a_tool(messages, _):
    """Calls the tool A with the amount that it is told, and then says no more."""
    is_first = len(messages) == 1
    return ModelResponse(
        [ToolCallPart("A", {"amount": int(messages[0].parts[0].content)}) if is_first else TextPart(".")]
    )


class PydanticAi(Front):
    title = "Pydantic AI"
    calls = frozenset({"model", "stream", "tool", "write"})
    options = frozenset({"hold", "retry_on", "rules", "key", "verify", "deduplicated"})

    def open(self):
        if self.row.is_model:
            providers = (OpenAIProvider(openai_client=openai_client(target)) for target in self.targets)
            first, *fallbacks = (OpenAIChatModel("m", provider=provider) for provider in providers)
            self.agent = Agent(ResilientModel(first, fallbacks=fallbacks, **shared_options(self.row)))
        else:
            first, *fallbacks = (Tool(async_tool(target)) for target in self.targets)
            options = agent_tool_options(self, [target.name for target in self.targets])
            tools = ResilientTools(fallbacks={"A": fallbacks}, **options)
            self.agent = Agent(FunctionModel(use_a_tool), tools=[first], capabilities=[tools])
        self.run = self.event_loop()

    def call(self, amount):
        return self.run(self.ask_model() if self.row.is_model else self.use_tool(amount))

    async def ask_model(self):
        """Stops at the first response, since the agent itself would ask again after a poor one."""
        shown = ""
        try:
            async with self.agent.iter("Hello?") as run:
                async for node in run:
                    if Agent.is_call_tools_node(node):
                        return Result("answer", shown or node.model_response.text or "")
                    if Agent.is_model_request_node(node) and self.row.call == "stream":
                        async with node.stream(run.ctx) as events:
                            async for event in events:
                                shown += text_in(event)
        except Exception as error:
            return Result.raised(error, shown)

    async def use_tool(self, amount):
        result = await self.agent.run(str(amount), conversation_id="chat")
        [reply] = result.all_messages()[2].parts
        return Result("answer", reply.content) if reply.outcome == "success" else Result.failure(reply.content)


def text_in(event):
    if isinstance(event, PartStartEvent) and isinstance(event.part, TextPart):
        return event.part.content
    return getattr(event.delta, "content_delta", "") if isinstance(event, PartDeltaEvent) else ""
