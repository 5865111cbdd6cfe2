"""A healthy LangChain agent behaves the same, wrapped or not. Each scenario checks that its feature was really used."""

import asyncio
import threading
from contextvars import ContextVar
from dataclasses import dataclass

import pytest
from faulty_provider import Answer
from langchain.agents import AgentState, create_agent
from langchain.agents import middleware as theirs
from langchain.agents.structured_output import ProviderStrategy, ToolStrategy
from langchain.chat_models import init_chat_model
from langchain.tools import ToolRuntime
from langchain_agents import ASK, answer, claude, gpt, gpt_responses, thread, tool_messages
from langchain_anthropic.middleware import AnthropicPromptCachingMiddleware
from langchain_core.caches import InMemoryCache
from langchain_core.callbacks import BaseCallbackHandler
from langchain_core.messages import ToolMessage
from langchain_core.tools import ToolException, tool
from langchain_parity import Scripted, call
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import MessagesState, StateGraph
from langgraph.store.memory import InMemoryStore
from langgraph.types import Command, interrupt
from pydantic import BaseModel
from transcripts import transcript
from undaunted import Policy
from undaunted import langchain as ours

WRAPPINGS = {
    "writes": lambda store: [ours.ResilienceMiddleware(store=store)],
    "safe": lambda store: [ours.ResilienceMiddleware(store=store, safe=["*"], escalate=True, compact=True)],
    "drop-ins": lambda _: [
        ours.ModelFallbackMiddleware(Scripted(turns=["never"])),
        ours.ModelRetryMiddleware(),
        ours.ToolRetryMiddleware(),
    ],
}
SCENARIOS = []


def scenario(function):
    SCENARIOS.append(pytest.param(function, id=function.__name__))
    return function


class Build:
    """Builds agents with our middleware, if it is given any, and records all that their user and model see."""

    def __init__(self, driver, provider, middleware, name):
        self.driver, self.provider, self.middleware = driver, provider, middleware
        self.config, self.notes = thread(name), []

    def agent(self, tools, *turns, model=None, before=(), after=(), **options):
        if model is None:
            model = Scripted(turns=list(turns))
            self.notes.append(model.requests)
        return create_agent(model, tools, middleware=[*before, *self.middleware(), *after], **options)

    def serve(self, *replies):
        server = self.provider(*replies)
        self.notes.append(server.requests)
        return server

    def run(self, agent, value=ASK, **config):
        state = self.driver.invoke(agent, value, self.config | config)
        self.notes.append({**state, "__interrupt__": [each.value for each in state.get("__interrupt__", ())]})
        return state

    def stream(self, agent, *modes, **options):
        items = []
        self.driver.stream(agent, items, stream_mode=list(modes), **options)
        self.notes.append([(mode, item[0] if mode == "messages" else item) for mode, item in items])
        return items

    def seen(self):
        # The time at which a write was asked for is the one thing that the middleware adds.
        return transcript(self.notes, without={"undaunted_made_at"})


class Order(BaseModel):
    number: int


@tool
def find(number: int) -> str:
    """Finds an order."""
    return f"found {number}"


def texts(state):
    return [message.text for message in tool_messages(state)]


@scenario
def parallel_calls_overlap(build):
    barrier = threading.Barrier(2, timeout=60)

    @tool
    def meet() -> str:
        """Waits for the other."""
        barrier.wait()
        return "met"

    assert texts(build.run(build.agent([meet], [call("meet"), call("meet")]))) == ["met", "met"]


@scenario
def max_concurrency_keeps_calls_in_turn(build):
    order = []

    @tool
    def note(number: int) -> None:
        """Takes a note."""
        order.append(number)

    build.run(build.agent([note], [call("note", number=number) for number in range(3)]), max_concurrency=1)
    assert order == [0, 1, 2]


@scenario
def results_of_every_shape(build):
    @tool(response_format="content_and_artifact")
    def chart() -> tuple:
        """Draws."""
        return [{"type": "image", "base64": "AA==", "mime_type": "image/png"}], Order(number=1)

    @tool
    def give(index: int, runtime: ToolRuntime):
        """Gives a value."""
        own = ToolMessage("no", tool_call_id=runtime.tool_call_id, name="renamed", status="error")
        return [None, "", [], {"a": 1}, own][index]

    calls = [call("chart"), *(call("give", index=index) for index in range(5))]
    assert tool_messages(build.run(build.agent([chart, give], calls)))[0].artifact == Order(number=1)


@scenario
def mistakes_of_the_model(build):
    @tool
    def refuse(number: int) -> str:
        """Says no."""
        raise ToolException("no such order")

    refuse.handle_tool_error = refuse.handle_validation_error = True
    calls = [call("find"), call("unknown"), call("refuse"), call("refuse", number=1)]
    assert texts(build.run(build.agent([find, refuse], calls)))[-1] == "no such order"


@scenario
def state_context_store_and_commands(build):
    class State(AgentState):
        total: int

    @dataclass
    class Context:
        user: str

    tenant = ContextVar("tenant")

    @tool
    def add(runtime: ToolRuntime[Context]) -> Command:
        """Adds one."""
        runtime.store.put(("users",), runtime.context.user, {"tenant": tenant.get()})
        runtime.stream_writer("adding")
        message = ToolMessage("added", tool_call_id=runtime.tool_call_id)
        return Command(update={"total": runtime.state.get("total", 0) + 1, "messages": [message]})

    tenant.set("shop")
    options = {"state_schema": State, "context_schema": Context, "store": (store := InMemoryStore())}
    agent = build.agent([add], [call("add")], [call("add")], **options)
    items = build.stream(agent, "values", "updates", "custom", "messages", context=Context("ann"))
    assert (items[-1][1]["total"], store.get(("users",), "ann").value) == (2, {"tenant": "shop"})


@scenario
def a_tool_that_returns_directly(build):
    direct = find.model_copy(update={"return_direct": True})
    assert answer(build.run(build.agent([direct], [call("find", number=1)]))) == "found 1"


@scenario
def structured_output_by_tool(build):
    turns = [call("Order", number="many")], [call("Order", number=1)]
    assert (
        build.run(build.agent([find], *turns, response_format=ToolStrategy(Order)))["structured_response"].number == 1
    )


@scenario
def structured_output_by_provider(build):
    agent = build.agent([], model=gpt(build.serve(Answer('{"number": 1}'))), response_format=ProviderStrategy(Order))
    assert build.run(agent)["structured_response"].number == 1


@scenario
def interrupts_and_approvals(build):
    @tool
    def ask(number: int) -> str:
        """Asks twice."""
        return f"{number} {interrupt('first')} {interrupt('second')}"

    before = [theirs.HumanInTheLoopMiddleware({"ask": True})]
    build.run(agent := build.agent([ask], [call("ask", number=1)], before=before, checkpointer=InMemorySaver()))
    for reply in ({"decisions": [{"type": "edit", "edited_action": call("ask", number=2)}]}, "a", "b"):
        state = build.run(agent, Command(resume=reply))
    assert texts(state)[0].endswith("2 a b")


@scenario
def a_subagent_that_asks(build):
    @tool
    def ask() -> str:
        """Asks."""
        return interrupt("sure?")

    inner = build.agent([ask], [call("ask")], "it is settled")

    @tool
    def delegate() -> str:
        """Delegates."""
        return answer(inner.invoke(ASK))

    build.run(agent := build.agent([delegate], [call("delegate")], checkpointer=InMemorySaver()))
    assert texts(build.run(agent, Command(resume="yes"))) == ["it is settled"]


@scenario
def a_handoff_to_the_parent_graph(build):
    @tool
    def hand_off() -> Command:
        """Hands over."""
        return Command(goto="billing", graph=Command.PARENT)

    graph = StateGraph(MessagesState).add_node("front", build.agent([hand_off], [call("hand_off")]))
    graph.add_node("billing", lambda _: {"messages": [("ai", "billing here")]}).set_entry_point("front")
    assert answer(build.run(graph.compile())) == "billing here"


@scenario
def other_middleware_on_either_side(build):
    class Inner(theirs.AgentMiddleware):
        def wrap_model_call(self, request, handler):
            build.notes.append([isinstance(request.model, Scripted), [each.name for each in request.tools]])
            return handler(request.override(system_prompt="Be brief."))

        async def awrap_model_call(self, request, handler):
            return await self.wrap_model_call(request, handler)

    before = [theirs.TodoListMiddleware(), theirs.ToolCallLimitMiddleware(tool_name="find", run_limit=1)]
    turns = [call("write_todos", todos=[])], [call("find", number=1)], [call("find", number=2)]
    state = build.run(build.agent([find], *turns, before=before, after=[Inner()]))
    assert [message.status for message in tool_messages(state)] == ["success", "success", "error"]


@scenario
def callbacks(build):
    class Handler(BaseCallbackHandler):
        run_inline = True

        def on_chat_model_start(self, serialized, messages, *, metadata, **_):
            build.notes.append([serialized["name"], metadata["ls_provider"], metadata["langgraph_node"]])

        def on_llm_new_token(self, token, **_):
            build.notes.append(token)

        def on_tool_end(self, output, **_):
            build.notes.append(output.text)

    model = gpt(build.serve(Answer(tool="find", args={"number": 1}), Answer("done")), streaming=True)
    build.run(build.agent([find], model=model), callbacks=[Handler()])
    assert "found 1" in build.notes


@scenario
def a_cache_of_answers(build):
    agent = build.agent([], model=gpt(server := build.serve(Answer("done")), cache=InMemoryCache()))
    assert ([answer(build.run(agent)) for _ in range(2)], len(server.requests)) == (["done", "done"], 1)


@scenario
def a_configurable_model(build):
    server = build.serve(Answer(tool="find", args={"number": 1}), Answer("done"))
    where = {"model_provider": "openai", "base_url": f"{server.url}/v1", "api_key": "dummy"}
    model = init_chat_model("a", configurable_fields=["model"], **where)
    build.run(build.agent([find], model=model), configurable={"model": "b"})
    assert [request["model"] for request in server.requests] == ["b", "b"]


@scenario
def streams_of_real_models(build):
    for model in (gpt, gpt_responses, claude):
        server = build.serve(Answer(tool="find", args={"number": 1}), Answer("it is found"))
        after = [AnthropicPromptCachingMiddleware()] * (model is claude)
        items = build.stream(build.agent([find], model=model(server), after=after), "messages", "values")
        assert answer(items[-1][1]) == "it is found"


@pytest.mark.parametrize("run", SCENARIOS)
def test_wrapping_changes_nothing(run, driver, provider, store):
    run(bare := Build(driver, provider, list, "bare"))
    for name, middleware in WRAPPINGS.items():
        run(wrapped := Build(driver, provider, lambda: middleware(store), name))  # noqa: B023
        assert wrapped.seen() == bare.seen(), name


@pytest.mark.filterwarnings("ignore:.*beta")
@pytest.mark.parametrize("version", ["v2", "v3"])
def test_wrapping_changes_no_streamed_event(version, store):
    async def events(middleware):
        agent = create_agent(Scripted(turns=[[call("find", number=1)], "it is found"]), [find], middleware=middleware)
        if version == "v2":
            stream = agent.astream_events(ASK, version="v2")
            return [(each["event"], each["name"], each["data"].get("chunk")) async for each in stream]
        stream = await agent.astream_events(ASK, version="v3")
        return [each["params"]["data"][0] async for each in stream if each["method"] == "messages"]

    bare, *others = (asyncio.run(events(each)) for each in [[], *(make(store) for make in WRAPPINGS.values())])
    assert "is found" in str(bare)
    for wrapped in others:
        assert transcript(wrapped, without={"undaunted_made_at"}) == transcript(bare)


def test_without_timers_a_sync_model_call_stays_on_its_callers_thread():
    threads = []

    class Handler(BaseCallbackHandler):
        def on_llm_end(self, response, **_):
            threads.append(threading.current_thread())

    untimed = Policy(timeout=None, first_token_timeout=None, idle_timeout=None, hedge_after=None)
    for middleware in ([], [ours.ResilienceMiddleware(model_policy=untimed)]):
        create_agent(Scripted(turns=[]), middleware=middleware).invoke(ASK, {"callbacks": [Handler()]})
    assert threads == [threading.current_thread()] * 2
