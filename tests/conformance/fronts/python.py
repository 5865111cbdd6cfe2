"""`@resilient` around functions that call an ordinary API, or a model through its SDK."""

import functools

import openai
import undaunted

from fronts.base import Front, Result
from fronts.clients import QUESTION, shared_options, use_tool, use_tool_async, verifier

UNSEEN = {"web page", "nothing", "null", "aborted", "empty", "bad arguments"}
"""What a function returns is its own business, so the decorator does not look into a model's answer."""


class Python(Front):
    title = "Python"
    calls = frozenset({"model", "tool", "write"})
    options = frozenset({"retry_on", "rules", "key", "verify", "deduplicated", "name", "streamless"})

    @classmethod
    def vocabulary(cls):
        return super().vocabulary() - UNSEEN

    def function(self, target):
        if not self.row.is_model:
            return lambda amount: use_tool(target, amount)
        client = self.enter_context(openai.OpenAI(base_url=target.url, api_key="dummy", max_retries=0))
        return lambda amount: client.chat.completions.create(**QUESTION).choices[0].message.content or ""

    def open(self):
        row, options = self.row, shared_options(self.row)
        primary, *fallbacks = map(self.function, self.targets)
        options |= {"name": row.options.get("name", "A"), "fallbacks": list(zip("BC", fallbacks, strict=False))}
        if row.is_model:
            options["policy"] = undaunted.Policy.model()
        if row.call == "write":
            options |= {"write": True, "single_request": True, "store": self.store}
            options["deduplicated"] = "deduplicated" in row.options
        if "key" in row.options:
            options |= {"key": lambda amount: row.options["key"], "scope": "shop"}
        if "verify" in row.options:
            options["verify"] = verifier(row.options["verify"], self.targets[0])
        self.protected = undaunted.resilient(primary, **options)

    def call(self, amount):
        try:
            return Result("answer", self.protected(amount))
        except Exception as error:
            return Result.raised(error)


class AsyncPython(Python):
    def function(self, target):
        client = self.row.is_model and openai.AsyncOpenAI(base_url=target.url, api_key="dummy", max_retries=0)

        async def function(amount):
            if client:
                return (await client.chat.completions.create(**QUESTION)).choices[0].message.content or ""
            return await use_tool_async(target, amount)

        return function

    def open(self):
        super().open()
        run, protected = self.event_loop(), self.protected
        self.protected = functools.wraps(protected)(lambda amount: run(protected(amount)))
