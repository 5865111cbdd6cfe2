"""An agent on Anthropic's SDK waits out an outage, and charges once although the payment's reply is lost."""

import json
import os

import httpx
import undaunted
from anthropic import Anthropic

CHARGES = f"{os.environ['PAYMENTS_URL']}/charges"


def find_charge(order: int, **_) -> undaunted.Happened | bool:
    charges = httpx.get(CHARGES, params={"order": order}).raise_for_status().json()
    return undaunted.Happened(charges[0]) if charges else False


@undaunted.resilient(write=True, verify=find_charge)
def charge(order: int, cents: int) -> dict:
    """Charges the customer for an order."""
    return httpx.post(CHARGES, json={"order": order, "cents": cents}).raise_for_status().json()


client = undaunted.wrap(Anthropic())
schema = {"type": "object", "properties": {"order": {"type": "integer"}, "cents": {"type": "integer"}}}
tools = [{"name": "charge", "input_schema": schema}]
messages = [{"role": "user", "content": "Charge 19.99 for order 42."}]
while True:
    reply = client.messages.create(model="claude-sonnet-5", max_tokens=1024, messages=messages, tools=tools)
    if reply.stop_reason != "tool_use":
        break
    calls = [block for block in reply.content if block.type == "tool_use"]
    results = [{"type": "tool_result", "tool_use_id": it.id, "content": json.dumps(charge(**it.input))} for it in calls]
    messages += [{"role": "assistant", "content": reply.content}, {"role": "user", "content": results}]
print(reply.content[-1].text)
