"""An agent that makes one model call with no retries of its own, and prints the answer."""

import json
import os
import urllib.request


def ask(url, **fields):
    body = json.dumps({"messages": [{"role": "user", "content": "Hello"}], **fields}).encode()
    with urllib.request.urlopen(urllib.request.Request(url, body, {"content-type": "application/json"})) as response:
        return json.load(response)


def ask_openai(base_url):
    print(ask(f"{base_url}/chat/completions", model="gpt-5")["choices"][0]["message"]["content"])


if __name__ == "__main__":
    ask_openai(os.environ["OPENAI_BASE_URL"])
