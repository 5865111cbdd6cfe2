"""`undaunted.wrap`, on OpenAI's sync client and on Google's async one."""

import openai
import undaunted
import wires
from google import genai

from fronts.base import Front, Result
from fronts.clients import NO_CERTIFICATES, ask_openai, shared_options


class Wrapped(Front):
    title = "`wrap`"
    calls = frozenset({"model", "stream"})
    options = frozenset({"hold", "rules"})

    def wrap(self, client):
        fallbacks = [{"url": target.url} for target in self.targets[1:]]
        return undaunted.wrap(client, fallbacks=fallbacks, **shared_options(self.row))

    def open(self):
        http = openai.DefaultHttpxClient(verify=NO_CERTIFICATES)
        client = openai.OpenAI(base_url=self.targets[0].url, api_key="dummy", http_client=http)
        self.sdk = self.enter_context(self.wrap(client))

    def call(self, amount):
        return ask_openai(self.sdk, self.row)


class AsyncWrapped(Wrapped):
    wire = staticmethod(wires.gemini)

    def open(self):
        certificates = {"verify": NO_CERTIFICATES, "ssl": NO_CERTIFICATES}
        options = {"base_url": self.targets[0].url, "client_args": certificates, "async_client_args": certificates}
        self.sdk = self.wrap(genai.Client(api_key="dummy", vertexai=False, http_options=options)).aio
        self.run = self.event_loop()
        self.callback(lambda: self.run(self.sdk.aclose()))

    def call(self, amount):
        return self.run(self.ask())

    async def ask(self):
        shown, question = "", {"model": "gemini-m", "contents": "Hello?"}
        try:
            if self.row.call == "model":
                return Result("answer", (await self.sdk.models.generate_content(**question)).text or "")
            async for chunk in await self.sdk.models.generate_content_stream(**question):
                shown += chunk.text or ""
        except Exception as error:
            return Result.raised(error, shown)
        return Result("answer", shown)
