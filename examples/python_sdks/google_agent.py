"""An agent on Google's SDK waits out an outage, and charges once although the payment's reply is lost."""

import os

import httpx
import undaunted
from google import genai

CHARGES = f"{os.environ['PAYMENTS_URL']}/charges"


def find_charge(order: int, **_) -> undaunted.Happened | bool:
    charges = httpx.get(CHARGES, params={"order": order}).raise_for_status().json()
    return undaunted.Happened(charges[0]) if charges else False


@undaunted.resilient(write=True, verify=find_charge)
def charge(order: int, cents: int) -> dict:
    """Charges the customer for an order."""
    return httpx.post(CHARGES, json={"order": order, "cents": cents}).raise_for_status().json()


client = undaunted.wrap(genai.Client())
chat = client.chats.create(model="gemini-3-flash", config={"tools": [charge]})
print(chat.send_message("Charge 19.99 for order 42.").text)
