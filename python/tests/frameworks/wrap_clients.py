"""Each SDK's client, sync and async, behind the same few words."""

import asyncio
import inspect
import ssl

import anthropic
import openai
from google import genai

# Loading the system's certificates would be most of each test's time.
NO_CERTIFICATES = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
MESSAGES = [{"role": "user", "content": "Hello?"}]
KEY = "callers-key"


class Sdk:
    """`ask` and `stream` give the answer's text, whether or not the client is async."""

    def __init__(self, is_async):
        self.is_async, self._runner = is_async, asyncio.Runner()

    def run(self, result):
        async def wait():
            return await result

        return self._runner.run(wait()) if inspect.isawaitable(result) else result

    def each(self, stream):
        stream = self.run(stream)
        if not self.is_async:
            yield from stream
            return
        items = aiter(stream)
        while (item := self.run(anext(items, None))) is not None:
            yield item

    def stream(self, client, **options):
        return "".join(self.pieces(client, **options))

    def close(self, client):
        self.run(client.close())

    def finish(self):
        self._runner.close()

    def http(self, package, **options):
        kind = package.DefaultAsyncHttpxClient if self.is_async else package.DefaultHttpxClient
        return kind(verify=NO_CERTIFICATES, **options)


class OpenAi(Sdk):
    package, status_error = openai, openai.APIStatusError
    connection_error, timeout_error = openai.APIConnectionError, openai.APITimeoutError

    def client(self, url, **http):
        kind = openai.AsyncOpenAI if self.is_async else openai.OpenAI
        return kind(base_url=f"{url}/v1", api_key=KEY, http_client=self.http(openai, **http))

    def ask(self, client, **options):
        return (
            self.run(client.chat.completions.create(model="m", messages=MESSAGES, **options)).choices[0].message.content
        )

    def pieces(self, client, **options):
        for chunk in self.each(client.chat.completions.create(model="m", messages=MESSAGES, stream=True, **options)):
            yield chunk.choices[0].delta.content or ""


class Azure(OpenAi):
    def client(self, url, **http):
        kind = openai.AsyncAzureOpenAI if self.is_async else openai.AzureOpenAI
        return kind(azure_endpoint=url, api_key=KEY, api_version="2025-01-01", http_client=self.http(openai, **http))


class Anthropic(Sdk):
    package, status_error = anthropic, anthropic.APIStatusError
    connection_error, timeout_error = anthropic.APIConnectionError, anthropic.APITimeoutError

    def client(self, url, **http):
        kind = anthropic.AsyncAnthropic if self.is_async else anthropic.Anthropic
        return kind(base_url=url, api_key=KEY, http_client=self.http(anthropic, **http))

    def ask(self, client, **options):
        return self.run(client.messages.create(model="m", max_tokens=9, messages=MESSAGES, **options)).content[0].text

    def pieces(self, client, **options):
        events = client.messages.create(model="m", max_tokens=9, messages=MESSAGES, stream=True, **options)
        return (event.delta.text for event in self.each(events) if event.type == "content_block_delta")


class Google(Sdk):
    """The async client sends through aiohttp."""

    status_error = genai.errors.APIError

    def client(self, url, **options):
        certificates = {"verify": NO_CERTIFICATES, "ssl": NO_CERTIFICATES}
        options = {"base_url": url, "client_args": certificates, "async_client_args": certificates, **options}
        return genai.Client(api_key=KEY, vertexai=False, http_options=options)

    def part(self, client):
        return client.aio if self.is_async else client

    def ask(self, client, **options):
        return self.run(self.part(client).models.generate_content(**self._question(**options))).text

    def pieces(self, client, **options):
        chunks = self.part(client).models.generate_content_stream(**self._question(**options))
        return (chunk.text or "" for chunk in self.each(chunks))

    def close(self, client):
        self.run(client.aio.aclose() if self.is_async else client.close())

    def _question(self, timeout=None, **options):
        options |= {"timeout": int(timeout * 1000)} if timeout else {}
        return {"model": "m", "contents": "Hello?", "config": {"http_options": options}}
