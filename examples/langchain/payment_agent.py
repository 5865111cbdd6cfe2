"""A LangChain agent that waits out an outage, and charges once although the payment service's reply is lost."""

import os

import httpx
from langchain.agents import create_agent
from langchain.tools import tool
from undaunted import Happened
from undaunted.langchain import ResilienceMiddleware

CHARGES = f"{os.environ['PAYMENTS_URL']}/charges"


@tool
def charge(order: int, cents: int) -> dict:
    """Charges the customer for an order."""
    return httpx.post(CHARGES, json={"order": order, "cents": cents}).raise_for_status().json()


def find_charge(order: int, **_):
    """After a lost reply, asks the payment service whether the charge was made."""
    charges = httpx.get(CHARGES, params={"order": order}).raise_for_status().json()
    return Happened(charges[0]) if charges else False


agent = create_agent("openai:gpt-5", [charge], middleware=[ResilienceMiddleware(verify={"charge": find_charge})])
state = agent.invoke({"messages": "Charge 19.99 for order 42."})
print(state["messages"][-1].text)
