"""The user's own code under the fronts that run in this process."""

import ssl

import httpx
import openai
import undaunted

from fronts.base import Result

# Loading the system's certificates for each client would be most of a row's time.
NO_CERTIFICATES = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
QUESTION = {"model": "m", "messages": [{"role": "user", "content": "Hello?"}]}


def ask_openai(sdk, row):
    shown = ""
    try:
        if row.call == "model":
            return Result("answer", sdk.chat.completions.create(**QUESTION).choices[0].message.content or "")
        for chunk in sdk.chat.completions.create(**QUESTION, stream=True):
            shown += "".join(choice.delta.content or "" for choice in chunk.choices)
    except openai.APIError as error:
        return Result.raised(error, shown)
    return Result("answer", shown)


def use_tool(target, amount):
    with httpx.Client(verify=NO_CERTIFICATES, timeout=None) as client:
        return client.post(f"{target.url}/tool", json={"amount": amount}).raise_for_status().json()["text"]


async def use_tool_async(target, amount):
    async with httpx.AsyncClient(verify=NO_CERTIFICATES, timeout=None) as client:
        response = await client.post(f"{target.url}/tool", json={"amount": amount})
        return response.raise_for_status().json()["text"]


def async_tool(target):
    async def use(amount: int) -> str:
        """Uses the target."""
        return await use_tool_async(target, amount)

    use.__name__ = target.name
    return use


def openai_client(target):
    """With the SDK's own retries left on."""
    http_client = openai.DefaultAsyncHttpxClient(verify=NO_CERTIFICATES)
    return openai.AsyncOpenAI(base_url=target.url, api_key="dummy", http_client=http_client)


def verifier(finding, target):
    def verify(*arguments, **named):
        if finding == "hang":
            target.closing.wait()
        return {"happened": undaunted.Happened("verified"), "did not": False}.get(finding)

    return verify


def shared_options(row):
    """The options that all Python fronts spell alike."""
    options = dict(row.policy) | {name: row.options[name] for name in ("hold", "rules") if name in row.options}
    if "retry_on" in row.options:
        options["retry_on"] = lambda error: row.options["retry_on"]
    return options


def agent_tool_options(front, names):
    """The options that LangChain's and ADK's wrappers spell alike, for tools of these names."""
    row, name = front.row, names[0]
    options = shared_options(row) | {"store": front.store, "safe" if row.call == "tool" else "single_request": names}
    if "key" in row.options:
        options |= {"key": {name: lambda arguments: row.options["key"]}, "scope": "shop"}
    if "verify" in row.options:
        options["verify"] = {name: verifier(row.options["verify"], front.targets[0])}
    if "deduplicated" in row.options:
        options["deduplicated"] = [name]
    return options
