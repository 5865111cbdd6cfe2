"""A person is not asked again because an attempt failed."""

import pytest
from langchain.agents import create_agent
from langchain.agents.middleware import AgentMiddleware
from langchain_agents import answer, thread, tool_messages
from langchain_core.messages import AIMessage
from langchain_core.runnables import RunnableLambda
from langchain_core.tools import tool
from langchain_parity import Scripted, call
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import MessagesState, StateGraph
from langgraph.prebuilt import ToolNode
from langgraph.types import Command, interrupt
from scripted_tool import Script
from undaunted.langchain import ModelRetryMiddleware, ResilienceMiddleware, ToolRetryMiddleware, with_retry

pytestmark = pytest.mark.usefixtures("no_waiting")


@pytest.fixture
def converse(driver):
    def run(graph):
        """Answers each question with itself in capitals. Gives the questions and the final state."""
        asked, state = [], driver.invoke(graph, {"messages": "go"}, thread())
        while "__interrupt__" in state and len(asked) < 6:
            asked.append(state["__interrupt__"][0].value)
            state = driver.invoke(graph, Command(resume=asked[-1].upper()), thread())
        return asked, state

    return run


def agent(function, *middleware):
    model = Scripted(turns=[[call("look", cents=1)]])
    return create_agent(
        model, [tool(Script(function).function("look"))], middleware=middleware, checkpointer=InMemorySaver()
    )


def flaky():
    return Script(ConnectionRefusedError(), ConnectionRefusedError(), "ok")


@pytest.mark.parametrize(
    "middleware",
    [
        lambda: [ResilienceMiddleware(safe=["look"])],
        lambda: [ResilienceMiddleware(safe=["look"], escalate=True)],
        lambda: [ResilienceMiddleware(single_request=["look"])],
        lambda: [ToolRetryMiddleware()],
        lambda: [ToolRetryMiddleware(max_retries=1), ToolRetryMiddleware(max_retries=1, on_failure="error")],
    ],
    ids=["safe", "escalating", "write", "drop-in", "stacked"],
)
def test_a_retried_tool_keeps_its_answers(converse, middleware):
    work = flaky()
    asked, state = converse(
        agent(lambda: f"{interrupt('a')} {interrupt('b')} {work()} {interrupt('c')}", *middleware())
    )
    assert (asked, tool_messages(state)[0].text) == (["a", "b", "c"], "A B ok C")


def test_a_fallback_does_not_get_the_answer_to_another_tools_question(converse):
    backup = tool(Script(lambda: interrupt("backup")).function("backup"))
    middleware = ResilienceMiddleware(safe=["look"], tool_fallbacks={"look": [backup]}, max_retries=1)
    asked, state = converse(agent(lambda: (interrupt("first"), Script(ConnectionResetError())()), middleware))
    assert (asked, tool_messages(state)[0].text) == (["first", "backup"], "BACKUP")


def test_a_subagent_in_a_retried_tool_keeps_its_answer(converse):
    work = flaky()
    inner = create_agent(
        Scripted(turns=[[call("ask", cents=1)]]), [tool(Script(lambda: f"{interrupt('a')} {work()}").function("ask"))]
    )

    def delegate():
        return str([message.text for message in inner.invoke({"messages": "task"})["messages"]])

    asked, state = converse(agent(delegate, ResilienceMiddleware(safe=["look"])))
    assert (asked, tool_messages(state)[0].text) == (["a"], str(["task", "", "A ok", "done"]))


def test_a_subagent_in_a_retried_tool_starts_afresh_if_nothing_was_asked(converse):
    work, inner = flaky(), create_agent(Scripted(turns=[]))

    def delegate():
        return f"{len(inner.invoke({'messages': 'task'})['messages'])} {work()}"

    assert tool_messages(converse(agent(delegate, ResilienceMiddleware(safe=["look"])))[1])[0].text == "2 ok"


def test_calls_that_share_a_task_each_keep_their_own_answer():
    works = {"a": flaky(), "b": flaky()}

    @tool
    def look(name: str):
        """Asks, and then fails twice."""
        return f"{interrupt(name)} {works[name]()}"

    middleware = ResilienceMiddleware(safe=["look"], failure_threshold=100)
    node = ToolNode([look], wrap_tool_call=middleware.wrap_tool_call)
    graph = StateGraph(MessagesState).add_node("tools", node).set_entry_point("tools").compile(InMemorySaver())
    calls = [{**call("look", name=name), "id": name} for name in works]
    config = {**thread(), "max_concurrency": 1}
    state = graph.invoke({"messages": [AIMessage("", tool_calls=calls)]}, config)
    for name in works:
        assert state["__interrupt__"][0].value == name
        state = graph.invoke(Command(resume=name.upper()), config)
    assert [message.text for message in tool_messages(state)] == ["A ok", "B ok"]


@pytest.mark.parametrize("outer", [ResilienceMiddleware, ModelRetryMiddleware])
def test_middleware_around_a_retried_model_keeps_its_answer(converse, outer):
    work = flaky()

    class Asking(AgentMiddleware):
        def wrap_model_call(self, request, handler):
            return AIMessage(f"{interrupt('a')} {work()}")

        async def awrap_model_call(self, request, handler):
            return self.wrap_model_call(request, handler)

    asked, state = converse(
        create_agent(Scripted(turns=[]), middleware=[outer(), Asking()], checkpointer=InMemorySaver())
    )
    assert (asked, answer(state)) == (["a"], "A ok")


def test_a_retried_runnable_keeps_its_answer(converse):
    work = flaky()
    step = with_retry(RunnableLambda(lambda _: {"messages": [AIMessage(f"{interrupt('a')} {work()}")]}))
    asked, state = converse(StateGraph(MessagesState).add_node("a", step).set_entry_point("a").compile(InMemorySaver()))
    assert (asked, answer(state)) == (["a"], "A ok")
