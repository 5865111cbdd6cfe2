"""An agent on each official SDK, written as its documentation would have it, with one tool.

Each checks every answer and event that it is given against the SDK's own type for it.
"""

import json

import anthropic
import openai
import pydantic
from google import genai
from google.genai import types as google
from openai.types.chat import ChatCompletion, ChatCompletionChunk
from openai.types.responses import Response, ResponseStreamEvent

KEY = "callers-key"
SYSTEM = "You double numbers."
PARAMETERS = {"type": "object", "properties": {"n": {"type": "integer"}}, "required": ["n"]}
RESPONSE_EVENT = pydantic.TypeAdapter(ResponseStreamEvent)


def checked(model, given):
    return model.model_validate(given.to_dict())


class Agent:
    stop_sequences = None

    def __init__(self, url, *, streams=True, thinks=False, client=None):
        self.client, self.streams, self.thinks = client or self.connect(url), streams, thinks
        self.history, self.ran, self.said, self.tokens = [], [], [], None
        self.on_text = lambda: None

    def ask(self, question):
        self.add_question(question)
        while calls := self.step():
            self.ran += [arguments["n"] for _, arguments in calls]
            self.add_results([(call, str(2 * arguments["n"])) for call, arguments in calls])
        return self.said[-1]

    def add_question(self, question):
        self.history.append({"role": "user", "content": question})


class Chat(Agent):
    route = "openai"

    def connect(self, url):
        return openai.OpenAI(base_url=url, api_key=KEY, max_retries=0)

    def step(self):
        tools = [{"type": "function", "function": {"name": "double", "parameters": PARAMETERS}}]
        request = {"model": "asked", "messages": [{"role": "system", "content": SYSTEM}, *self.history], "tools": tools}
        request |= {"reasoning_effort": "low"} if self.thinks else {}
        if self.streams:
            with self.client.chat.completions.stream(**request, stream_options={"include_usage": True}) as stream:
                for event in stream:
                    if event.type == "chunk":
                        checked(ChatCompletionChunk, event.chunk)
                    elif event.type == "content.delta" and event.delta:
                        self.on_text()
                completion = stream.get_final_completion()
        else:
            completion = checked(ChatCompletion, self.client.chat.completions.create(**request))
        message = completion.choices[0].message
        assert completion.choices[0].finish_reason == ("tool_calls" if message.tool_calls else "stop")
        self.history.append(message)
        self.said.append(message.content)
        self.tokens = (completion.usage.prompt_tokens, completion.usage.completion_tokens)
        return [(call.id, json.loads(call.function.arguments)) for call in message.tool_calls or []]

    def add_results(self, results):
        self.history += [{"role": "tool", "tool_call_id": call, "content": text} for call, text in results]


class Responses(Chat):
    chains, previous = False, None

    def step(self):
        tools = [{"type": "function", "name": "double", "parameters": PARAMETERS, "strict": False}]
        request = {"model": "asked", "instructions": SYSTEM, "input": self.history, "tools": tools}
        request |= {"reasoning": {"effort": "low", "summary": "auto"}} if self.thinks else {}
        request |= {"previous_response_id": self.previous} if self.previous else {}
        if self.streams:
            with self.client.responses.stream(**request) as stream:
                deltas = []
                for event in stream:
                    RESPONSE_EVENT.validate_python(event.to_dict(warnings=False))
                    if event.type == "response.output_text.delta":
                        deltas.append(event.delta)
                        self.on_text()
                response = stream.get_final_response()
            assert "".join(deltas) == response.output_text
        else:
            response = checked(Response, self.client.responses.create(**request))
        assert response.status == "completed"
        self.history, self.previous = ([], response.id) if self.chains else (self.history + response.output, None)
        self.said.append(response.output_text)
        self.tokens = (response.usage.input_tokens, response.usage.output_tokens)
        return [(item.call_id, json.loads(item.arguments)) for item in response.output if item.type == "function_call"]

    def add_results(self, results):
        self.history += [{"type": "function_call_output", "call_id": call, "output": text} for call, text in results]


class Messages(Agent):
    route, model = "anthropic", "asked"

    def connect(self, url):
        return anthropic.Anthropic(base_url=url, api_key=KEY, max_retries=0)

    def step(self):
        request = {"model": self.model, "max_tokens": 4096, "system": SYSTEM, "messages": self.history}
        request |= {"stop_sequences": self.stop_sequences} if self.stop_sequences else {}
        request["tools"] = [{"name": "double", "input_schema": PARAMETERS}]
        request |= {"thinking": {"type": "enabled", "budget_tokens": 1024}} if self.thinks else {}
        if self.streams:
            with self.client.messages.stream(**request) as stream:
                for _ in stream.text_stream:
                    self.on_text()
                message = stream.get_final_message()
        else:
            message = self.client.messages.create(**request)
        checked(anthropic.types.Message, message)
        calls = [(block.id, block.input) for block in message.content if block.type == "tool_use"]
        assert message.stop_reason == ("tool_use" if calls else "end_turn")
        self.history.append({"role": "assistant", "content": message.content})
        self.said.append("".join(block.text for block in message.content if block.type == "text"))
        self.tokens = (message.usage.input_tokens, message.usage.output_tokens)
        return calls

    def add_results(self, results):
        self.add_question([{"type": "tool_result", "tool_use_id": call, "content": text} for call, text in results])


class Gemini(Agent):
    route = "gemini"

    def connect(self, url):
        return genai.Client(api_key=KEY, http_options=google.HttpOptions(base_url=url))

    def add_question(self, question):
        self.history.append(google.UserContent(question))

    def step(self):
        parameters = google.Schema(type="OBJECT", properties={"n": google.Schema(type="INTEGER")}, required=["n"])
        config = google.GenerateContentConfig(
            system_instruction=SYSTEM,
            stop_sequences=self.stop_sequences,
            tools=[
                google.Tool(function_declarations=[google.FunctionDeclaration(name="double", parameters=parameters)])
            ],
            thinking_config=google.ThinkingConfig(thinking_budget=1024, include_thoughts=True) if self.thinks else None,
        )
        request, models = {"model": "asked", "contents": self.history, "config": config}, self.client.models
        chunks = []
        for chunk in (
            models.generate_content_stream(**request) if self.streams else [models.generate_content(**request)]
        ):
            chunks.append(chunk)
            self.on_text()
        assert chunks[-1].candidates[0].finish_reason == google.FinishReason.STOP
        # As the SDK's own chats do, each chunk is kept as a turn.
        self.history += [chunk.candidates[0].content for chunk in chunks]
        parts = [part for chunk in chunks for part in chunk.parts]
        self.said.append("".join(part.text for part in parts if part.text and not part.thought))
        self.tokens = (chunks[-1].usage_metadata.prompt_token_count, chunks[-1].usage_metadata.candidates_token_count)
        return [(part.function_call.name, part.function_call.args) for part in parts if part.function_call]

    def add_results(self, results):
        self.add_question(
            [google.Part.from_function_response(name=name, response={"result": it}) for name, it in results]
        )


AGENTS = {"chat": Chat, "responses": Responses, "messages": Messages, "gemini": Gemini}
