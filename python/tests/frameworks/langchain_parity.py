"""A LangChain model that follows a script, for tests that need no provider."""

import json

from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage, AIMessageChunk
from langchain_core.outputs import ChatGeneration, ChatGenerationChunk, ChatResult
from langchain_core.utils.function_calling import convert_to_openai_tool


def call(tool, /, **args):
    return {"name": tool, "args": args}


class Scripted(BaseChatModel):
    """Gives its turns in order, each a text or a list of calls, and then says "done"."""

    turns: list
    requests: list = []  # noqa: RUF012
    _llm_type = "scripted"

    def bind_tools(self, tools, **options):
        return self.bind(tools=[convert_to_openai_tool(tool) for tool in tools], **options)

    def _generate(self, messages, stop=None, run_manager=None, **options):
        turn = self.turns.pop(0) if self.turns else "done"
        self.requests.append([list(messages), options])
        if isinstance(turn, str):
            return ChatResult(generations=[ChatGeneration(message=AIMessage(turn))])
        calls = [{**each, "id": f"{len(self.requests)}.{index}"} for index, each in enumerate(turn)]
        return ChatResult(generations=[ChatGeneration(message=AIMessage("", tool_calls=calls))])

    def _stream(self, messages, stop=None, run_manager=None, **options):
        message = self._generate(messages, **options).generations[0].message
        for piece in filter(None, (message.text[:2], message.text[2:])):
            yield ChatGenerationChunk(message=AIMessageChunk(piece))
        for index, each in enumerate(message.tool_calls):
            piece = {"name": each["name"], "args": json.dumps(each["args"]), "id": each["id"], "index": index}
            yield ChatGenerationChunk(message=AIMessageChunk("", tool_call_chunks=[piece]))
