"""An Agents SDK agent that waits out a model's outage, and charges once although the payment's reply is lost."""

import os

import httpx
from agents import Agent, Runner, function_tool
from undaunted import Happened
from undaunted.openai_agents import ResilientModel, resilient_tools

CHARGES = f"{os.environ['PAYMENTS_URL']}/charges"


@function_tool
def charge(order: int, cents: int) -> dict:
    """Charges the customer for an order."""
    return httpx.post(CHARGES, json={"order": order, "cents": cents}).raise_for_status().json()


def find_charge(order: int, **_) -> Happened | bool:
    """Undaunted asks this when it cannot tell whether `charge` took effect."""
    charges = httpx.get(CHARGES, params={"order": order}).raise_for_status().json()
    return Happened(charges[0]) if charges else False


agent = Agent(
    name="billing",
    model=ResilientModel("gpt-5"),
    tools=resilient_tools([charge], verify={"charge": find_charge}),
)
print(Runner.run_sync(agent, "Charge 19.99 for order 42.").final_output)
