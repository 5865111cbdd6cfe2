"""Writes under `resilient_tools`: scopes, pauses, stored actions, and errors that ADK's tools make into results."""

import asyncio
import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import httpx
import pytest
import undaunted
from adk_agents import Chat, gemini
from faulty_provider import Answer
from google.adk import Workflow
from google.adk.events import RequestInput
from google.adk.runners import InMemoryRunner
from google.adk.tools import ToolContext
from google.adk.tools.google_tool import GoogleTool
from google.adk.tools.mcp_tool import McpToolset, StreamableHTTPConnectionParams
from google.adk.tools.openapi_tool import OpenAPIToolset
from google.genai import types
from scripted_tool import Script
from undaunted.adk import resilient_tools

CALL = Answer(tool="charge", args={"cents": 5})
DONE = Answer("done")
KEYED = {"key": {"charge": lambda cents, **_: cents}, "scope": "shop"}
SCHEMA = {"type": "object", "properties": {"cents": {"type": "integer"}}}

pytestmark = [pytest.mark.filterwarnings("ignore:.*charge was not retried"), pytest.mark.usefixtures("no_waiting")]


@pytest.fixture
def chat(provider, store):
    def make(tool, *replies, **options):
        tool = tool.function("charge") if isinstance(tool, Script) else tool
        return Chat(gemini(provider(*replies or (CALL, DONE))), resilient_tools([tool], store=store, **options))

    return make


async def test_a_key_names_one_write_among_the_sessions_of_its_scope(chat):
    charge = Script("paid")
    for scope in ("u", lambda tool_context: tool_context.user_id):
        assert (await chat(charge, **KEYED | {"scope": scope}).say()).results() == [{"result": "paid"}]
    assert charge.runs == 1


async def test_the_model_gets_the_writes_id_and_key_but_no_path_or_command(chat, store):
    each = await chat(Script(TimeoutError()), **KEYED).say()
    (result,), (write,) = each.results(), undaunted.pending(store=store)
    assert (result["write_id"], result["key"], write.labels["thread"]) == (write.id, "5", each.session.id)
    assert "undaunted" not in result["error"]
    assert str(store.parent) not in result["error"]


async def test_a_replay_brings_back_the_actions_of_the_result(chat):
    runs = []

    def charge(cents: int, tool_context: ToolContext):
        """Charges, and hands over."""
        runs.append(cents)
        tool_context.state["paid"] = True
        tool_context.actions.transfer_to_agent = "billing"
        tool_context.actions.escalate = True
        tool_context.actions.artifact_delta["receipt.pdf"] = 0
        return "paid"

    actions = []
    for _ in range(2):
        each = chat(charge, **KEYED)
        billing = each.runner.agent.clone({"name": "billing", "tools": []})
        each.runner = InMemoryRunner(each.runner.agent.clone({"sub_agents": [billing]}))
        await each.say()
        actions += [event.actions for event in each.events if event.get_function_responses()]
        assert each.events[-1].author == "billing"
    assert (runs, actions[0]) == ([5], actions[1])


async def test_a_repeat_that_waits_for_longer_than_the_hold_stays_refused(chat):
    charge = Script(TimeoutError())
    each = chat(charge, CALL, CALL, DONE, unknown_hold=2)

    async def approve_slowly(**_):
        await asyncio.sleep(2 * charge.runs)

    each.runner.agent.before_tool_callback = approve_slowly
    assert ("outcome unknown" in (await each.say()).results()[1]["error"], charge.runs) == (True, 1)


async def answer_request(chat):
    question = [call for event in chat.events for call in event.get_function_calls()][-1]
    assert question.name == "adk_request_input"
    response = types.FunctionResponse(id=question.id, name=question.name, response={"result": "yes"})
    await chat.say(types.Part(function_response=response))


@pytest.mark.parametrize("options", [{}, KEYED], ids=["derived", "keyed"])
async def test_a_write_that_pauses_for_input_runs_once_it_has_it(chat, store, options):
    paid = Script("paid")

    async def charge(cents: int, tool_context: ToolContext):
        """Asks first."""
        yield paid() if tool_context.resume_inputs else RequestInput(interrupt_id="ok", message="Charge?")

    each = await chat(charge, **options).say()
    assert (paid.runs, undaunted.pending(store=store)) == (0, [])
    await answer_request(each)
    assert (paid.runs, each.results()[-1]) == (1, {"result": "paid"})


async def test_a_write_in_a_workflow_that_returns_a_request_for_input_runs_once_it_has_it(chat, store):
    paid = Script("paid")

    def charge(cents: int, tool_context: ToolContext):
        """Asks first."""
        return paid() if tool_context.resume_inputs else RequestInput(interrupt_id="ok", message="Charge?")

    each = chat(charge)
    (node,) = resilient_tools([charge], store=store, **KEYED)
    each.runner = InMemoryRunner(node=Workflow(name="checkout", edges=[("START", node)]))
    await answer_request(await each.say(json.dumps({"cents": 5})))
    assert paid.runs == 1


class Server(ThreadingHTTPServer):
    """A REST API and an MCP server that take each call, and answer the first with `fault`."""

    def __init__(self, fault):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url, self.fault, self.calls = f"http://127.0.0.1:{self.server_port}", fault, 0
        self.closing = threading.Event()
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def __exit__(self, *_):
        self.closing.set()
        self.shutdown()
        self.server_close()


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["content-length"])))
        method = request.get("method", "tools/call")
        fault = self.server.fault if method == "tools/call" and self.server.calls == 0 else None
        self.server.calls += method == "tools/call"
        results = {
            "initialize": {
                "protocolVersion": "2025-06-18",
                "capabilities": {"tools": {}},
                "serverInfo": {"name": "shop", "version": "1"},
            },
            "tools/list": {"tools": [{"name": "charge", "description": "Charges.", "inputSchema": SCHEMA}]},
            "tools/call": {"content": [{"type": "text", "text": "paid"}]},
        }
        answer = {"result": results[method]} if method in results else {"error": {"code": -32601, "message": "no"}}
        if fault == "hang":
            self.server.closing.wait()
        elif fault == "closed stream":
            self.send(200, "text/event-stream", "")
        elif fault == "invalid":
            self.send(
                400,
                "application/json",
                {"jsonrpc": "2.0", "id": request.get("id"), "error": {"code": -32602, "message": "no such order"}},
            )
        elif fault or method.startswith("notifications/"):
            self.send(fault or 202, "text/plain", "")
        else:
            self.send(200, "application/json", {"jsonrpc": "2.0", "id": request.get("id"), **answer})

    def send(self, status, content_type, body):
        self.send_response(status)
        self.send_header("content-type", content_type)
        self.end_headers()
        self.wfile.write(json.dumps(body).encode() if body else b"")

    def log_message(self, *args):
        pass


def mcp(server):
    return McpToolset(connection_params=StreamableHTTPConnectionParams(url=server.url, timeout=120))


def openapi(server):
    operation = {"operationId": "charge", "requestBody": {"content": {"application/json": {"schema": SCHEMA}}}}
    spec = {
        "openapi": "3.0.0",
        "info": {"title": "shop", "version": "1"},
        "servers": [{"url": server.url}],
        "paths": {"/charges": {"post": {**operation, "responses": {}}}},
    }

    def client():
        return httpx.AsyncClient(
            timeout=httpx.Timeout(120, read=1 if server.fault == "hang" and not server.calls else 120)
        )

    return OpenAPIToolset(spec_dict=spec, httpx_client_factory=client, allow_private_network_access=True)


async def results_of(chat, toolset, fault, *replies, **options):
    with Server(fault) as server:
        each = chat(toolset(server), *replies, **options)
        try:
            return [str(result) for result in (await each.say()).results()], server.calls
        finally:
            await each.runner.close()


@pytest.mark.parametrize(("toolset", "fault"), [(mcp, "closed stream"), (mcp, 504), (openapi, "hang"), (openapi, 504)])
async def test_a_lost_reply_that_a_toolset_returns_is_unknown_for_a_write_and_retried_if_safe(chat, toolset, fault):
    results, calls = await results_of(chat, toolset, fault, CALL, CALL, DONE)
    assert (["outcome unknown" in result for result in results], calls) == ([True, True], 1)
    (result,), calls = await results_of(chat, toolset, fault, safe=["charge"])
    assert ("paid" in result, calls) == (True, 2)


@pytest.mark.parametrize(
    ("toolset", "fault", "told", "calls"),
    [(mcp, "invalid", "no such order", 1), (openapi, "invalid", "no such order", 1), (openapi, 429, "paid", 2)],
)
async def test_a_servers_refusal_of_a_write_leaves_no_doubt(chat, store, toolset, fault, told, calls):
    (result,), made = await results_of(chat, toolset, fault)
    assert (told in result, made, undaunted.pending(store=store)) == (True, calls, [])


def as_adks_own(script):
    function = script.function("charge")
    function.__module__ = "google.adk.tools.pubsub.message_tool"
    return function


@pytest.mark.parametrize(
    ("make", "step", "runs"),
    [
        (lambda script: GoogleTool(script.function("charge")), TimeoutError(), 1),
        (as_adks_own, {"status": "ERROR", "error_details": "504 Deadline Exceeded"}, 1),
        (as_adks_own, {"status": "ERROR", "error_details": "404 Topic not found"}, 2),
        (lambda script: script, {"status": "ERROR", "error_details": "504 Deadline Exceeded"}, 2),
    ],
    ids=["caught by the tool", "caught by ADK's function", "a refusal", "the user's own answer"],
)
async def test_only_an_outage_that_adk_has_caught_holds_back_a_repeat(chat, make, step, runs):
    charge = Script(step)
    await chat(make(charge), CALL, CALL, DONE).say()
    assert charge.runs == runs


async def test_a_declared_write_that_is_a_safe_tools_fallback_runs_once(chat, store):
    pay = Script(TimeoutError())
    options = {"safe": ["charge"], "fallbacks": {"charge": [pay.function("pay")]}, "verify": {"pay": lambda: None}}
    results = (await chat(Script(ConnectionResetError()), CALL, CALL, DONE, **options).say()).results()
    (write,) = undaunted.pending(store=store)
    assert (pay.runs, [result["write_id"] for result in results]) == (1, [write.id] * 2)
