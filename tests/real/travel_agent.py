"""An agent on the official SDK, which knows nothing of Undaunted: `travel_agent.py STEPS plain|stream`.

Each step adds a page of notes to its history, and asks the model a question. It waits for a line on its standard
input before each step, so that a test can choose the moment of a fault, and prints each answer as JSON.
"""

import json
import sys
from itertools import cycle, islice

from openai import OpenAI

CAPITALS = {"France": "Paris", "Italy": "Rome", "Japan": "Tokyo", "Germany": "Berlin"}
NOTES = "The trains run on time, the hotels are booked, and the museums open at nine in the morning. " * 3


def ask(client, messages, stream):
    request = {"model": "small", "messages": messages, "max_tokens": 24, "temperature": 0}
    if not stream:
        return client.chat.completions.create(**request).choices[0].message.content
    chunks = client.chat.completions.create(**request, stream=True)
    return "".join(choice.delta.content or "" for chunk in chunks for choice in chunk.choices)


def main(steps, stream):
    client = OpenAI()
    messages = [{"role": "system", "content": "You answer questions in one short sentence."}]
    for country in islice(cycle(CAPITALS), steps):
        sys.stdin.readline()
        messages.append({"role": "user", "content": f"My notes: {NOTES}\n\nWhat is the capital of {country}?"})
        messages.append({"role": "assistant", "content": ask(client, messages, stream)})
        print(json.dumps({"expected": CAPITALS[country], "answer": messages[-1]["content"]}), flush=True)


if __name__ == "__main__":
    main(int(sys.argv[1]), sys.argv[2] == "stream")
