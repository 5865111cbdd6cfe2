"""`resilient_tools` in real agents."""

import asyncio
import copy
import sys
import threading

import httpx
import pytest
from adk_agents import Chat, gemini
from faulty_provider import HANG_UP, Answer
from google.adk.agents import LlmAgent
from google.adk.tools import AgentTool, FunctionTool, ToolContext
from google.adk.tools.mcp_tool import McpToolset, StdioConnectionParams
from google.genai import types
from mcp import StdioServerParameters
from scripted_tool import Script
from undaunted import Happened
from undaunted.adk import ResilientLlm, resilient_tools

CALL = Answer(tool="charge", args={"cents": 5})
DONE = Answer("done")

pytestmark = pytest.mark.filterwarnings("ignore:.*charge was not retried")


@pytest.fixture
def chat(provider, store):
    def make(tool, *replies, **options):
        tool = tool.function("charge") if isinstance(tool, Script) else tool
        tools = resilient_tools([tool], initial_delay=0, store=store, **options)
        return Chat(gemini(provider(*replies or (CALL, DONE))), tools)

    return make


async def test_a_payment_whose_reply_is_lost_is_made_once_though_the_model_repeats_it(chat, provider):
    bank = provider(HANG_UP)
    charge, backup = Script(lambda: httpx.post(bank.url, json={}, timeout=None)), Script("backup")
    results = (await chat(charge, CALL, CALL, DONE, fallbacks={"charge": [backup.function("b")]}).say()).results()
    assert (len(bank.requests), backup.runs, len(results)) == (1, 0, 2)
    for result in results:
        assert "outcome unknown" in result["error"].lower()
        assert "try again" not in result["error"].lower()


@pytest.mark.parametrize("key", [lambda args: args["cents"], lambda args: "order-1"], ids=["needs it", "does not"])
async def test_the_model_can_supply_a_missing_argument_of_a_write_with_a_key(chat, key):
    each = chat(Script("charged"), Answer(tool="charge"), CALL, DONE, key={"charge": key}, on_failure="error")
    first, second = (await each.say()).results()
    assert ("cents" in first["error"], second) == (True, {"result": "charged"})


async def test_a_subagent_given_the_same_task_again_does_not_repeat_an_unknown_write(chat, provider, store):
    charge, model = Script(TimeoutError()), provider(*[CALL, DONE] * 2)
    clerk = LlmAgent(name="clerk", model=gemini(model), tools=resilient_tools([charge.function("charge")], store=store))
    task = Answer(tool="clerk", args={"request": "pay"})
    await chat(AgentTool(clerk), task, task, DONE).say()
    assert (len(model.requests), charge.runs) == (4, 1)


async def test_sessions_are_independent(chat):
    charge = Script(ConnectionResetError())
    await chat(charge).say()
    await chat(charge).say()
    assert charge.runs == 2


async def test_a_safe_tool_is_retried_and_then_falls_back(chat):
    charge = Script(ConnectionResetError())
    each = chat(charge, safe=["charge"], max_retries=2, fallbacks={"charge": [Script("from b").function("b")]})
    assert ((await each.say()).results(), charge.runs) == ([{"result": "from b"}], 3)


async def test_verify_supplies_the_result_of_an_unknown_write(chat):
    each = chat(Script(TimeoutError()), verify={"charge": lambda args: Happened({"charged": args["cents"]})})
    assert (await each.say()).results() == [{"charged": 5}]


async def test_a_bug_in_a_tool_is_raised_after_one_attempt(chat):
    charge = Script(KeyError("oops"))
    with pytest.raises(KeyError):
        await chat(charge, safe=["charge"]).say()
    assert charge.runs == 1


async def test_an_async_tool_that_hangs_is_cancelled(chat):
    cancelled = []

    async def charge(cents: int):
        """Hangs."""
        try:
            await asyncio.Event().wait()
        finally:
            cancelled.append(cents)

    (result,) = (await chat(charge, safe=[charge], timeout=0.05, max_retries=1).say()).results()
    assert "time" in result["error"]
    assert cancelled == [5, 5]


async def test_a_sync_write_that_hangs_times_out_and_the_repeat_gets_its_result_and_state(chat):
    release, runs = threading.Event(), []

    def charge(cents: int, tool_context: ToolContext):
        """Takes its time."""
        runs.append(cents)
        release.wait()
        tool_context.state["charged"] = cents
        return {"receipt": 7}

    each = await chat(charge, CALL, lambda _: release.set() or CALL, DONE, timeout=1).say()
    first, second = each.results()
    assert "unknown" in first["error"]
    assert (second, runs) == ({"receipt": 7}, [5])
    assert each.events[-2].actions.state_delta == {"charged": 5}


def asking(effect, if_not=None):
    def charge(cents: int, tool_context: ToolContext):
        """Charges."""
        if tool_context.tool_confirmation is None:
            tool_context.actions.skip_summarization = True
            return tool_context.request_confirmation(hint="Charge?")
        return effect() if tool_context.tool_confirmation.confirmed else if_not

    return charge


async def confirm(chat, confirmed):
    """Answers the latest question, and gives the tool's result."""
    question = [call for event in chat.events for call in event.get_function_calls()][-1]
    assert question.name == "adk_request_confirmation"
    answer = types.FunctionResponse(id=question.id, name=question.name, response={"confirmed": confirmed})
    return (await chat.say(types.Part(function_response=answer))).results()[-1]


@pytest.mark.parametrize("asks_itself", [False, True])
async def test_a_write_that_needs_confirmation_runs_once_it_has_it(chat, asks_itself):
    charge = Script("charged")
    each = await chat(FunctionTool(asking(charge), require_confirmation=not asks_itself)).say()
    assert charge.runs == 0
    assert (await confirm(each, True), charge.runs) == ({"result": "charged"}, 1)


@pytest.mark.parametrize("asks_itself", [False, True])
async def test_a_write_that_a_person_turned_down_leaves_its_key_free(chat, asks_itself):
    charge, backup = Script("charged"), Script("backup")
    options = {"fallbacks": {"charge": [backup.function("b")]}, "fall_back_on": ["invalid_request"]}
    tool = FunctionTool(asking(charge, if_not={"error": "rejected"}), require_confirmation=not asks_itself)
    each = await chat(tool, *[CALL, DONE] * 2, key={"charge": lambda args: "order-1"}, **options).say()
    assert "rejected" in (await confirm(each, False))["error"]
    await each.say("I have changed my mind")
    assert (await confirm(each, True), charge.runs, backup.runs) == ({"result": "charged"}, 1, 0)


async def test_what_a_write_does_in_place_of_what_was_turned_down_is_its_result(chat):
    tool = asking(Script("charged"), if_not="charged half")
    each = await chat(tool, *[CALL, DONE] * 2, key={"charge": lambda args: "order-1"}).say()
    assert await confirm(each, False) == (await each.say()).results()[-1] == {"result": "charged half"}


async def test_a_deep_copy_of_a_wrapped_agents_parts_works(provider, store):
    parts = ResilientLlm(gemini(provider(CALL, DONE))), resilient_tools([Script("ok").function("charge")], store=store)
    assert (await Chat(*copy.deepcopy(parts)).say()).results() == [{"result": "ok"}]


async def test_the_model_is_shown_the_same_declaration(provider):
    a, function = provider(DONE), Script().function("charge")
    await Chat(gemini(a), [function]).say()
    await Chat(gemini(a), resilient_tools([function])).say()
    assert a.requests[0]["tools"] == a.requests[1]["tools"]


SERVER = """
import os, pathlib, sys
from mcp.server.mcpserver import MCPServer
from mcp.types import ToolAnnotations

server, log = MCPServer("shop"), pathlib.Path(sys.argv[1])

def crash_once(cents: int) -> str:
    with log.open("a") as file:
        file.write("x")
    return "ok" if log.read_text() != "x" else os._exit(1)

server.tool(name="charge")(crash_once)
server.tool(name="look", annotations=ToolAnnotations(read_only_hint=True))(crash_once)
server.run()
"""


@pytest.mark.parametrize(("name", "runs", "told"), [("charge", "x", "unknown"), ("look", "xx", "'ok'")])
async def test_when_an_mcp_server_crashes_only_an_annotated_tool_runs_again(chat, tmp_path, name, runs, told):
    command = StdioServerParameters(command=sys.executable, args=["-c", SERVER, str(tmp_path / "log")])
    toolset = McpToolset(
        connection_params=StdioConnectionParams(server_params=command, timeout=120), tool_name_prefix="shop"
    )
    each = chat(toolset, Answer(tool=f"shop_{name}", args={"cents": 5}), DONE)
    try:
        assert told in str((await each.say()).results())
    finally:
        await each.runner.close()
    assert (tmp_path / "log").read_text() == runs
