"""The web server. Any worker can go on with any chat, since they share the checkpoints and the ledger."""

import logging
from typing import Annotated, Any

from agent import agent
from fastapi import Body, FastAPI
from langgraph.types import Command

# The operator's side of a write in doubt, with the command that settles it, goes to the log.
logging.basicConfig(level=logging.WARNING)

app = FastAPI()


@app.post("/chats/{chat}")
def say(chat: str, text: Annotated[str, Body(embed=True)]) -> dict[str, Any]:
    return _run(chat, {"messages": text})


@app.post("/chats/{chat}/approve")
def approve(chat: str) -> dict[str, Any]:
    return _run(chat, Command(resume={"decisions": [{"type": "approve"}]}))


@app.post("/chats/{chat}/resume")
def resume(chat: str) -> dict[str, Any]:
    """Goes on with a chat whose worker died."""
    return _run(chat, None)


def _run(chat: str, message: Any) -> dict[str, Any]:
    state = agent.invoke(message, {"configurable": {"thread_id": chat}}, durability="sync")
    if questions := state.get("__interrupt__"):
        return {"needs_approval": questions[0].value["action_requests"]}
    return {"answer": state["messages"][-1].text}
