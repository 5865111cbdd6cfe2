"""A healthy ADK agent behaves the same, wrapped or not. Each scenario checks that its feature was really used."""

import asyncio
import gc
import sqlite3
import threading
import time
from enum import Enum

import pytest
from adk_agents import claude, gemini
from adk_parity import Build, call, earlier_call
from fastapi.openapi.models import OAuth2, OAuthFlowAuthorizationCode, OAuthFlows
from faulty_provider import Answer
from google.adk import Workflow
from google.adk.agents import LlmAgent, LoopAgent, SequentialAgent
from google.adk.agents.run_config import StreamingMode, ToolThreadPoolConfig
from google.adk.auth import AuthConfig, AuthCredential, AuthCredentialTypes, OAuth2Auth
from google.adk.events import Event, RequestInput
from google.adk.plugins import BasePlugin
from google.adk.tools import (
    AgentTool,
    BaseTool,
    ExampleTool,
    FunctionTool,
    LongRunningFunctionTool,
    ToolContext,
    exit_loop,
    google_search,
    url_context,
)
from google.adk.tools import load_artifacts as load_artifacts_tool
from google.adk.tools.base_toolset import BaseToolset
from google.adk.tools.computer_use.base_computer import BaseComputer, ComputerEnvironment, ComputerState
from google.adk.tools.computer_use.computer_use_toolset import ComputerUseToolset
from google.adk.workflow import node
from google.genai import types
from pydantic import BaseModel

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning:google.adk", "ignore::DeprecationWarning")

WRAPPINGS = {"writes": {}, "safe": {"safe": ["*"]}, "timed": {"timeout": 120}}
SCENARIOS = []


def scenario(function=None, *, unless=()):
    if function is None:
        return lambda function: scenario(function, unless=unless)
    SCENARIOS.append(pytest.param(function, unless, id=function.__name__))
    return function


class Order(BaseModel):
    number: int


def find(number: int) -> dict:
    """Finds an order."""
    return {"found": number}


@scenario
async def parallel_sync_calls_run_in_turn(build):
    account = {"balance": 100}

    def withdraw(cents: int):
        """Never overdraws."""
        if account["balance"] < cents:
            return "refused"
        time.sleep(0.01)
        account["balance"] -= cents
        return "paid"

    async def balance():
        """Reads the balance."""
        return account["balance"]

    calls = [call("withdraw", cents=75), call("balance"), call("withdraw", cents=75), call("withdraw", cents=20)]
    await build.run(build.agent([withdraw, balance], [*calls, call("balance")]))
    assert [result["result"] for result in build.results()] == ["paid", 25, "refused", "paid", 5]


@scenario
async def a_read_comes_after_the_write_before_it(build):
    def save(text: str, tool_context: ToolContext):
        """Saves."""
        tool_context.state["text"] = text

    def read(tool_context: ToolContext):
        """Reads."""
        return tool_context.state.get("text")

    build.options = build.options and {**build.options, "safe": ["read"]}
    await build.run(build.agent([save, read], [call("save", text="a"), call("read"), call("save", text="b")]))
    assert build.results()[1] == {"result": "a"}


@scenario
async def sync_calls_of_two_sessions_do_not_overlap(build):
    running = []

    def work():
        """Takes a moment."""
        running.append(1)
        time.sleep(0.02)
        build.notes.append(len(running))
        running.pop()

    other = Build(build.options)
    await asyncio.gather(*(each.run(each.agent([work], call("work"))) for each in (build, other)))
    assert build.notes == [1, 1]


@scenario
async def parallel_async_calls_overlap(build):
    barrier = asyncio.Barrier(3)

    async def meet():
        """Waits for the others."""
        await barrier.wait()

    def meet_behind_a_decorator():
        """Waits for the others."""
        return meet()

    calls = [call("meet_behind_a_decorator"), call("meet"), call("meet")]
    await build.run(build.agent([meet, meet_behind_a_decorator], calls))
    assert len(build.results()) == 3


@scenario
async def sync_calls_overlap_in_adks_thread_pool(build):
    barrier = threading.Barrier(2, timeout=60)

    def meet():
        """Waits for the other."""
        barrier.wait()
        return threading.current_thread().name.rpartition("_")[0]

    calls = [call("meet"), call("meet")]
    await build.run(build.agent([meet], calls), tool_thread_pool_config=ToolThreadPoolConfig())
    assert build.results() == [{"result": "adk_tool_executor"}] * 2


@scenario(unless=["timed"])
async def a_sync_tool_uses_what_belongs_to_its_thread(build):
    database = sqlite3.connect(":memory:")

    def query():
        """Asks the database."""
        return [*database.execute("select 1").fetchone(), asyncio.get_running_loop().is_running()]

    await build.run(build.agent([query], call("query")))
    assert build.results() == [{"result": [1, True]}]


@scenario
async def arguments_are_converted_and_checked(build):
    class Speed(Enum):
        FAST = "fast"

    def ship(order: Order, speed: Speed, /, note: str = "none"):
        """Ships."""
        return [order.number, speed, note]

    good = call("ship", order={"number": 1}, speed="fast", extra=1)
    await build.run(build.agent([ship], call("ship"), good, good, call("unknown")))
    assert build.results()[1:3] == [{"result": [1, "fast", "none"]}] * 2


@scenario
async def results_of_every_shape(build):
    image = types.Part.from_bytes(data=b"png", mime_type="image/png")
    values = [None, "", {}, [1], {"error": "no such order"}, image, {"picture": image}, Order(number=1)]

    def give(index: int):
        """Gives a value."""
        return values[index]

    await build.run(build.agent([give], [call("give", index=index) for index in range(len(values))]))
    assert len(build.results()) == len(values)


@scenario
async def state_and_artifacts(build):
    async def keep(tool_context: ToolContext):
        """Keeps things."""
        tool_context.state.update({"kept": 1, "user:name": "Ann", "temp:draft": 2})
        return await tool_context.save_artifact("note.txt", types.Part(text="hello"))

    turns = call("keep"), call("load_artifacts", artifact_names=["note.txt"])
    await build.run(build.agent([keep, load_artifacts_tool], *turns, output_key="answer", instruction="{kept?}"))
    assert build.session.state == {"kept": 1, "user:name": "Ann", "answer": "done"}


@scenario
async def callbacks_and_plugins(build):
    def note(name):
        return lambda tool, **_: build.notes.append([name, tool.name, type(tool).__name__])

    class Plugin(BasePlugin):
        async def after_tool_callback(self, *, tool, result, **_):
            build.notes.append(["plugin", isinstance(tool, FunctionTool), tool.func is find, result])

    def broken():
        """Has a bug."""
        raise KeyError("bug")

    callbacks = {"before_tool_callback": note("before"), "after_tool_callback": note("after")}
    callbacks["on_tool_error_callback"] = lambda error, **_: {"caught": repr(error)}
    agent = build.agent([find, broken], call("find", number=1), call("broken"), **callbacks)
    await (await build.start(agent, plugins=[Plugin("plugin")])).say()
    assert build.results() == [{"found": 1}, {"caught": "KeyError('bug')"}]


@scenario(unless=["writes", "timed"])
async def callbacks_of_parallel_calls_do_not_interleave(build):
    def note(args, **_):
        build.notes.append(args["number"])

    calls = [call("find", number=1), call("find", number=2)]
    await build.run(build.agent([find], calls, before_tool_callback=note, after_tool_callback=note))
    assert build.notes == [1, 1, 2, 2]


@scenario
async def a_tool_object_keeps_one_state(build):
    class Counter(BaseTool):
        requests = calls = 0

        def _get_declaration(self):
            return types.FunctionDeclaration(name=self.name, description=f"Called {self.calls} times.")

        async def process_llm_request(self, **request):
            self.requests += 1
            await super().process_llm_request(**request)

        async def run_async(self, **_):
            self.calls += 1
            return self.requests

    counter = Counter(name="count", description="")
    await build.run(build.agent([counter], call("count"), call("count")))
    assert (build.results(), counter.calls) == ([{"result": 1}, {"result": 2}], 2)


@scenario
async def a_tool_class_with_hooks_of_its_own(build):
    class Registered(BaseTool):
        def __init_subclass__(cls, *, label):
            build.notes.append(label)

    class Connected(Registered, label="registered"):
        is_open = True

        def _get_declaration(self):
            return types.FunctionDeclaration(name=self.name)

        async def run_async(self, **_):
            return self.is_open

        def __del__(self):
            self.is_open = False

    tool = Connected(name="use", description="")
    build.tools(tool)
    gc.collect(1)
    await build.run(build.agent([tool], call("use")))
    assert build.results() == [{"result": True}]


@scenario
async def tools_that_the_provider_runs(build):
    agent = build.agent([google_search, url_context, ExampleTool([]), find], call("find", number=1), model="gemini-3")
    await build.run(agent)
    assert {"google_search": {}} in build.requests[0][0]["config"]["tools"]


@scenario
async def computer_use(build):
    async def look(self):
        return ComputerState(screenshot=b"png", url="http://127.0.0.1:9")

    async def click_at(self, x: int, y: int):
        build.notes.append([x, y])
        return await look(self)

    methods = dict.fromkeys(BaseComputer.__abstractmethods__, look) | {"click_at": click_at}
    methods["screen_size"] = lambda _: asyncio.sleep(0, (2000, 2000))
    methods["environment"] = lambda _: asyncio.sleep(0, ComputerEnvironment.ENVIRONMENT_BROWSER)
    toolset = ComputerUseToolset(computer=type("Screen", (BaseComputer,), methods)())
    await build.run(build.agent([toolset], call("click_at", x=5, y=5)))
    assert build.notes == [[10, 10]]


@scenario
async def confirmation(build):
    await build.run(build.agent([FunctionTool(find, require_confirmation=True)], call("find", number=1)))
    await build.answer({"confirmed": True})
    assert build.results()[-1] == {"found": 1}


@scenario
async def a_long_running_tool(build):
    def begin():
        """Begins a job."""

    await build.run(build.agent([LongRunningFunctionTool(begin)], call("begin")))
    assert build.results() == []
    await build.answer({"status": "finished"})


@scenario
async def generator_tools(build):
    def steps():
        """Reports as it goes."""
        yield Event(message="working")
        yield "finished"

    async def ask(tool_context: ToolContext):
        """Asks first."""
        yield tool_context.resume_inputs or RequestInput(interrupt_id="ok", message="Sure?")

    await build.run(build.agent([steps, ask], call("steps"), call("ask")))
    await build.answer({"result": "yes"})
    assert build.results() == [{"result": "finished"}, {"ok": "yes"}]


@scenario
async def nodes_and_workflows_as_tools(build):
    @node
    def double(number: int):
        """Doubles."""
        return number * 2

    def look(node_input: Order):
        return node_input.number

    @node(rerun_on_resume=True)
    def approve(ctx, node_input: int):
        return {"approved": node_input} if ctx.resume_inputs else RequestInput(interrupt_id="ok", message="Sure?")

    flow = Workflow(name="flow", description="Approves.", input_schema=Order, edges=[("START", look, approve)])
    turns = [call("double", number=2), call("double", number=2)], call("flow"), call("flow", number=7)
    await build.run(build.agent([double, flow], *turns))
    await build.answer({"result": "yes"})
    assert (build.results()[:2], build.results()[-1]) == ([{"result": 4}] * 2, {"approved": 7})


@scenario
async def tools_as_the_nodes_of_a_workflow(build):
    def choose():
        return {"number": 3}

    await build.run(Workflow(name="flow", edges=[("START", choose, *build.tools(FunctionTool(find)))]))
    assert build.events[-1].output == {"found": 3}


@scenario
async def subagents(build):
    clerk = build.agent([find], call("find", number=1), "it is found", name="clerk")
    billing = build.agent([find], call("find", number=2), name="billing")
    helper = build.agent([], "helped", name="helper", mode="single_turn")
    turns = call("clerk", request="look"), call("helper", request="help")
    transfer = call("transfer_to_agent", agent_name="billing")
    await build.run(build.agent([AgentTool(clerk)], *turns, transfer, sub_agents=[billing, helper]))
    assert (build.results()[0], build.events[-1].author) == ({"result": "it is found"}, "billing")


@scenario
async def loops_and_sequences(build):
    looper = build.agent([find, exit_loop], *[call("find", number=1), "again"] * 2, call("exit_loop"))
    loop = LoopAgent(name="loop", sub_agents=[looper], max_iterations=5)
    await build.run(SequentialAgent(name="both", sub_agents=[loop, build.agent([], name="last")]))
    assert (len(build.results()), build.events[-1].author) == (3, "last")


@scenario
async def an_output_schema_beside_tools(build):
    turns = call("find", number=1), call("set_model_response", number=1)
    await build.run(build.agent([find], *turns, output_schema=Order, output_key="order"))
    assert build.session.state == {"order": {"number": 1}}


class Shop(BaseToolset):
    listings = closings = 0

    async def get_tools(self, readonly_context=None):
        self.listings += 1
        return [FunctionTool(find)]

    async def process_llm_request(self, *, tool_context, llm_request):
        llm_request.append_instructions(["Use the shop."])

    async def close(self):
        self.closings += 1


@scenario
async def a_toolset(build):
    shop = Shop(tool_name_prefix="shop")
    await build.run(agent := build.agent([shop], call("shop_find", number=1)))
    await build.runner.close()
    build.notes += [isinstance(agent.tools[0], Shop), agent.tools[0].tool_name_prefix, shop.listings, shop.closings]
    assert build.results() == [{"found": 1}]


@scenario
async def a_prefix_around_wrapped_tools(build):
    class Listed(BaseToolset):
        async def get_tools(self, readonly_context=None):
            return build.tools(FunctionTool(find))

    agent = build.agent([], call("shop_find", number=1))
    await build.run(agent.clone({"tools": [Listed(tool_name_prefix="shop")]}))
    assert build.results() == [{"found": 1}]


@scenario
async def two_toolsets_each_ask_for_a_credential(build):
    def get_auth_config(self):
        url = f"http://127.0.0.1:9/{type(self).__name__}"
        flow = OAuthFlowAuthorizationCode(authorizationUrl=url, tokenUrl=url, scopes={"read": ""})
        client = OAuth2Auth(client_id=type(self).__name__, client_secret="dummy")
        credential = AuthCredential(auth_type=AuthCredentialTypes.OAUTH2, oauth2=client)
        return AuthConfig(auth_scheme=OAuth2(flows=OAuthFlows(authorizationCode=flow)), raw_auth_credential=credential)

    toolsets = [type(name, (Shop,), {"get_auth_config": get_auth_config})() for name in ("Mail", "Calendar")]
    await build.run(build.agent(toolsets))
    # The rest of each request is a random state.
    build.notes += [each.args["functionCallId"] for each in build.events.pop().get_function_calls()]
    assert len(build.notes) == 2


@pytest.mark.parametrize(("run", "unless"), SCENARIOS)
async def test_wrapping_changes_nothing(run, unless, store):
    await run(bare := Build(None))
    for name, options in WRAPPINGS.items():
        if name not in unless:
            await run(wrapped := Build({"store": store, **options}))
            assert wrapped.seen() == bare.seen(), name


@pytest.mark.parametrize("mode", [StreamingMode.NONE, StreamingMode.SSE])
@pytest.mark.parametrize("model", [gemini, claude])
async def test_a_real_model_sends_and_yields_the_same(provider, store, model, mode):
    seen = []
    for build in (Build(None), Build({"store": store})):
        server = provider(Answer(tool="find", args={"number": 2}), Answer("it is found"))
        config = types.GenerateContentConfig(stop_sequences=["END"])
        agent = LlmAgent(
            name="agent", model=build.model(model(server)), tools=build.tools(find), generate_content_config=config
        )
        await (await build.start(agent, history=earlier_call())).say(streaming_mode=mode)
        build.requests = server.requests
        seen.append(build.seen())
        assert build.results() == [{"found": 2}]
    assert seen[1] == seen[0]
