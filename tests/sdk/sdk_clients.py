"""Each official SDK behind one face, with its own defaults, retries included.

Run as a script, it is an agent that finds its base URLs in the environment.
"""

import json
import os

import anthropic
import httpx
import openai
from google import genai
from google.genai import errors, types

KEY = "sk-the-callers-key"
PROMPT = "a private prompt"
SCHEMA = {"type": "object", "properties": {"city": {"type": "string"}}}


class Client:
    """`ask` returns the text, or with `tool` the call's arguments. `on_piece` hears each piece of a stream."""

    def __init__(self, base_url=None, on_response=None, timeout=None, retries=None):
        self.pieces = []
        self.on_piece = self.pieces.append
        self.hooks = {"response": [on_response] if on_response else []}
        self.options = {"timeout": timeout, "max_retries": retries} if timeout else {}
        self.sdk = self.connect(base_url)

    def ask(self, *, stream=False, tool=False):
        answer = self.stream(self.request(tool)) if stream else self.whole(self.request(tool))
        return json.loads(answer) if tool else answer


class OpenAI(Client):
    route = "openai"
    error = openai.APIError

    def connect(self, base_url):
        http_client = openai.DefaultHttpxClient(event_hooks=self.hooks)
        return openai.OpenAI(api_key=KEY, base_url=base_url, http_client=http_client, **self.options)

    @staticmethod
    def status(error):
        return error.status_code


class Chat(OpenAI):
    def request(self, tool):
        tools = {"tools": [{"type": "function", "function": {"name": "weather", "parameters": SCHEMA}}]}
        return {"model": "m", "messages": [{"role": "user", "content": PROMPT}], **(tools if tool else {})}

    def whole(self, request):
        return self.read(self.sdk.chat.completions.create(**request))

    def stream(self, request):
        with self.sdk.chat.completions.stream(**request) as events:
            for event in events:
                if piece := getattr(event, "delta", None) or getattr(event, "arguments_delta", None):
                    self.on_piece(piece)
            return self.read(events.get_final_completion())

    def read(self, completion):
        [choice] = completion.choices
        return choice.message.content or choice.message.tool_calls[0].function.arguments


class Responses(OpenAI):
    def request(self, tool):
        tools = {"tools": [{"type": "function", "name": "weather", "parameters": SCHEMA}]}
        return {"model": "m", "input": PROMPT, **(tools if tool else {})}

    def whole(self, request):
        return self.read(self.sdk.responses.create(**request))

    def stream(self, request):
        with self.sdk.responses.stream(**request) as events:
            for event in events:
                if event.type.endswith(".delta"):
                    self.on_piece(event.delta)
            return self.read(events.get_final_response())

    def read(self, response):
        return response.output_text or response.output[0].arguments


class Messages(Client):
    route = "anthropic"
    error = anthropic.APIError
    status = staticmethod(OpenAI.status)

    def connect(self, base_url):
        http_client = anthropic.DefaultHttpxClient(event_hooks=self.hooks)
        return anthropic.Anthropic(api_key=KEY, base_url=base_url, http_client=http_client, **self.options)

    def request(self, tool):
        tools = {"tools": [{"name": "weather", "input_schema": SCHEMA}]} if tool else {}
        return {"model": "m", "max_tokens": 64, "messages": [{"role": "user", "content": PROMPT}], **tools}

    def whole(self, request):
        return self.read(self.sdk.messages.create(**request))

    def stream(self, request):
        with self.sdk.messages.stream(**request) as events:
            for event in events:
                if event.type in ("text", "input_json"):
                    self.on_piece(event.text if event.type == "text" else event.partial_json)
            return self.read(events.get_final_message())

    def read(self, message):
        [block] = message.content
        return block.text if block.type == "text" else json.dumps(block.input)


class Gemini(Client):
    route = "gemini"
    error = errors.APIError

    def connect(self, base_url):
        options = types.HttpOptions(base_url=base_url, httpx_client=httpx.Client(event_hooks=self.hooks, timeout=60))
        options.timeout = self.options["timeout"] * 1000 if self.options else None
        return genai.Client(vertexai=False, api_key=KEY, http_options=options)

    @staticmethod
    def status(error):
        return error.code

    def request(self, tool):
        config = {"tools": [{"function_declarations": [{"name": "weather"}]}]} if tool else None
        return {"model": "m", "contents": PROMPT, "config": config}

    def whole(self, request):
        return self.read(self.sdk.models.generate_content(**request))

    def stream(self, request):
        answer = ""
        for chunk in self.sdk.models.generate_content_stream(**request):
            if piece := self.read(chunk):
                self.on_piece(piece)
                answer += piece
        return answer

    def read(self, response):
        return json.dumps(response.function_calls[0].args) if response.function_calls else response.text


CLIENTS = [Chat, Responses, Messages, Gemini]

if __name__ == "__main__":
    for variable in ("OPENAI_BASE_URL", "ANTHROPIC_BASE_URL", "GOOGLE_GEMINI_BASE_URL"):
        assert os.environ[variable].startswith("http://127.0.0.1:"), "this would call a real provider"
    for client in CLIENTS:
        for stream in (False, True):
            print(json.dumps(client().ask(stream=stream)))
