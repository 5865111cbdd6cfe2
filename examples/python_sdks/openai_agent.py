"""An agent on OpenAI's SDK waits out an outage, and charges once although the payment's reply is lost."""

import json
import os

import httpx
import undaunted
from openai import OpenAI

CHARGES = f"{os.environ['PAYMENTS_URL']}/charges"


def find_charge(order: int, **_) -> undaunted.Happened | bool:
    charges = httpx.get(CHARGES, params={"order": order}).raise_for_status().json()
    return undaunted.Happened(charges[0]) if charges else False


@undaunted.resilient(write=True, verify=find_charge)
def charge(order: int, cents: int) -> dict:
    """Charges the customer for an order."""
    return httpx.post(CHARGES, json={"order": order, "cents": cents}).raise_for_status().json()


client = undaunted.wrap(OpenAI())
schema = {"type": "object", "properties": {"order": {"type": "integer"}, "cents": {"type": "integer"}}}
tools = [{"type": "function", "function": {"name": "charge", "parameters": schema}}]
messages = [{"role": "user", "content": "Charge 19.99 for order 42."}]
while True:
    reply = client.chat.completions.create(model="gpt-5", messages=messages, tools=tools).choices[0].message
    if not reply.tool_calls:
        break
    messages.append(reply)
    for call in reply.tool_calls:
        result = charge(**json.loads(call.function.arguments))
        messages.append({"role": "tool", "tool_call_id": call.id, "content": json.dumps(result)})
print(reply.content)
