"""`undaunted serve`, under the OpenAI SDK with its own retries on, or under a plain HTTP client."""

import httpx
import openai

from fronts.base import Front, Result, configure
from fronts.clients import NO_CERTIFICATES, ask_openai


class Proxy(Front):
    title = "Proxy"
    calls = frozenset({"model", "stream", "tool", "write"})
    options = frozenset({"hold", "rules", "key", "deduplicated"})

    def open(self):
        row = self.row
        route = {"dialect": "openai" if row.is_model else "http", "policy": row.policy}
        route["targets"] = [{"url": target.url} for target in self.targets]
        route |= {"safe": ["/tool"]} if row.call == "tool" else {}
        route |= {"hold": row.options["hold"]} if "hold" in row.options else {}
        route |= {"deduplicates": True} if "deduplicated" in row.options else {}
        configure(self.folder, routes={"row": route}, rules=row.options.get("rules", []))
        proxy = self.start(self.undaunted, "serve", "--listen", "127.0.0.1:0", "--workers", "1", "--store", self.store)
        self.url = proxy.stdout.readline().split()[-1] + "/row"
        if row.is_model:
            self.sdk = self.enter_context(openai.OpenAI(base_url=self.url, api_key="dummy"))

    def call(self, amount):
        return ask_openai(self.sdk, self.row) if self.row.is_model else self.use_tool(amount)

    def use_tool(self, amount):
        # The proxy knows a write only by its key, which a client derives from what it asks for.
        headers = {"idempotency-key": self.row.options.get("key", f"{amount}")} if self.row.call == "write" else {}
        request = {"json": {"amount": amount}, "headers": headers, "verify": NO_CERTIFICATES, "timeout": None}
        response = httpx.post(f"{self.url}/tool", **request)
        if response.is_success:
            return Result("answer", response.json()["text"])
        return Result(response.headers.get("x-undaunted-outcome", "error"), response.text)
