"""An ADK agent that waits out an outage, and charges once although the payment service's reply is lost."""

import asyncio
import os

import httpx
from google.adk.agents import LlmAgent
from google.adk.runners import InMemoryRunner
from undaunted import Happened
from undaunted.adk import ResilientLlm, resilient_tools

CHARGES = f"{os.environ['PAYMENTS_URL']}/charges"


def charge(order: int, cents: int) -> dict:
    """Charges the customer for an order."""
    return httpx.post(CHARGES, json={"order": order, "cents": cents}).raise_for_status().json()


def find_charge(order: int, **_):
    """After a lost reply, asks the payment service whether the charge was made."""
    charges = httpx.get(CHARGES, params={"order": order}).raise_for_status().json()
    return Happened(charges[0]) if charges else False


agent = LlmAgent(
    name="cashier",
    model=ResilientLlm("gemini-2.5-flash"),
    tools=resilient_tools([charge], verify={"charge": find_charge}),
)
events = asyncio.run(InMemoryRunner(agent).run_debug("Charge 19.99 for order 42.", quiet=True))
print(events[-1].content.parts[0].text)
