"""A Pydantic AI agent that waits out a model's outage, and charges once although the payment's reply is lost."""

import os

import httpx
from pydantic_ai import Agent
from undaunted import Happened
from undaunted.pydantic_ai import ResilientModel, ResilientTools

CHARGES = f"{os.environ['PAYMENTS_URL']}/charges"


def charge(order: int, cents: int) -> dict:
    """Charges the customer for an order."""
    return httpx.post(CHARGES, json={"order": order, "cents": cents}).raise_for_status().json()


def find_charge(order: int, **_) -> Happened | bool:
    """Undaunted asks this when it cannot tell whether `charge` took effect."""
    charges = httpx.get(CHARGES, params={"order": order}).raise_for_status().json()
    return Happened(charges[0]) if charges else False


agent = Agent(
    ResilientModel("openai:gpt-5"),
    tools=[charge],
    capabilities=[ResilientTools(verify={"charge": find_charge})],
)
print(agent.run_sync("Charge 19.99 for order 42.").output)
