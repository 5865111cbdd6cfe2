"""The agent: one safe tool, and two writes that a person must approve."""

import os
import sqlite3
from typing import Any

import bank
import httpx
from langchain.agents import create_agent
from langchain.agents.middleware import HumanInTheLoopMiddleware
from langchain_core.tools import ToolException, tool
from langgraph.checkpoint.sqlite import SqliteSaver
from undaunted.langchain import ResilienceMiddleware


@tool
def look_up(order: int) -> Any:
    """Shows an order's price in cents, and its refunds."""
    return bank.get(f"/orders/{order}")


@tool
def refund(order: int, cents: int) -> Any:
    """Refunds an order. An order can be refunded only once."""
    try:
        return bank.post("/refunds", order=order, cents=cents)
    except httpx.HTTPError as error:
        raise ToolException("The bank did not accept the refund.") from error


refund.handle_tool_error = True


@tool
def give_credit(customer: str, cents: int) -> Any:
    """Gives a customer store credit, as a gesture of goodwill."""
    return bank.post("/credits", customer=customer, cents=cents)


resilience = ResilienceMiddleware(
    safe=["look_up"],
    # An order has one refund, in whichever chat it is asked for. A credit has no natural id, and so no key.
    key={"refund": lambda order, **_: order},
    scope="shop",
    keep_for="30d",
    verify={"refund": bank.find_refund},
    unknown_hold=os.environ.get("UNKNOWN_HOLD", "10m"),
    store=bank.LEDGER,
)

bank.DATA.mkdir(parents=True, exist_ok=True)
agent = create_agent(
    os.environ.get("MODEL", "openai:gpt-5-mini"),
    [look_up, refund, give_credit],
    system_prompt="You are a shop's support agent. Look an order up before you refund it.",
    middleware=[HumanInTheLoopMiddleware({"refund": True, "give_credit": True}), resilience],
    checkpointer=SqliteSaver(sqlite3.connect(bank.DATA / "checkpoints.db", check_same_thread=False, timeout=30)),
)
