"""A write's key, scope and labels under `ResilienceMiddleware`, and errors that LangChain makes into messages."""

import json

import pytest
import undaunted
from faulty_provider import Answer
from langchain.agents import create_agent
from langchain.agents.middleware import ToolErrorMiddleware
from langchain_agents import gpt, thread, tool_messages
from langchain_core.caches import InMemoryCache
from langchain_core.tools import BaseTool, ToolException, tool
from langgraph.checkpoint.memory import InMemorySaver
from ledger_clock import HOUR, age
from mcp.shared.exceptions import MCPError
from pydantic import TypeAdapter
from scripted_tool import Script
from undaunted import DEFAULT, Happened, resilient
from undaunted.langchain import ResilienceMiddleware

CALL = Answer(tool="charge", args={"cents": 5})
DONE = Answer("done")
BY_CENTS = {"charge": lambda cents, **_: cents}

pytestmark = [pytest.mark.filterwarnings("ignore:charge was not retried"), pytest.mark.usefixtures("no_waiting")]


@pytest.fixture
def agent(provider, store):
    def make(script, *replies, inner=(), handling=None, **options):
        charge = script if isinstance(script, BaseTool) else tool(script.function("charge"))
        for name, flag in (handling or {}).items():
            setattr(charge, name, flag)
        middleware = [ResilienceMiddleware(store=store, **options), *inner]
        model = gpt(provider(*replies or [CALL, DONE] * 3))
        return create_agent(model, [charge], middleware=middleware, checkpointer=InMemorySaver())

    return make


@pytest.mark.parametrize(
    ("scope", "runs"),
    [
        (DEFAULT, 3),
        ("shop", 1),
        ({"charge": "shop"}, 1),
        (lambda: "shop", 1),
        (lambda args: args["cents"], 1),
        (lambda config: config["configurable"]["thread_id"][0], 2),
        (lambda request, **_: request.runtime.config["configurable"]["thread_id"][0], 2),
    ],
)
def test_a_key_names_one_write_among_the_chats_of_its_scope(agent, scope, runs):
    charge = Script("paid")
    each = agent(charge, key=BY_CENTS, scope=scope)
    for chat in ("a1", "a2", "b1"):
        assert tool_messages(each.invoke({"messages": "go"}, thread(chat)))[0].text == "paid"
    assert charge.runs == runs


def test_a_key_with_no_scope_warns_once(agent):
    with pytest.warns(UserWarning, match="`scope`") as caught:
        agent(Script("paid"), key=BY_CENTS).invoke({"messages": "go"}, thread())
    assert len([each for each in caught if "`scope`" in str(each.message)]) == 1


def test_a_scope_function_that_gives_nothing_stops_the_write(agent):
    charge = Script("paid")
    with pytest.raises(ValueError, match="`scope` gave None"):
        agent(charge, key=BY_CENTS, scope=lambda config: config.get("tenant")).invoke({"messages": "go"}, thread())
    assert charge.runs == 0


def test_a_scope_for_keys_does_not_join_two_chats_calls_that_have_none(agent):
    charge = Script(TimeoutError())
    each = agent(charge, key={"charge": lambda args: None}, scope="shop")
    for chat in "ab":
        each.invoke({"messages": "go"}, thread(chat))
    assert charge.runs == 2


@tool("charge")
def charge_in(cents: int, currency: str = "EUR") -> str:
    """Loses its reply."""
    raise TimeoutError


@pytest.mark.parametrize(
    ("function", "key"),
    [
        (lambda args: args["cents"], "5"),
        (lambda args, **_: args["cents"], "5"),
        (lambda cents, **_: cents, "5"),
        (lambda **named: named["cents"], "5"),
        (lambda *, cents: cents, "5"),
        (lambda currency, **_: currency, "EUR"),
        (lambda cents, currency: f"{cents} {currency}", "5 EUR"),
    ],
)
def test_key_and_verify_take_the_dict_or_the_arguments_that_they_name(agent, function, key):
    def verify(*args, **kwargs):
        return Happened(f"{undaunted.current_key()}={function(*args, **kwargs)}")

    verify.__wrapped__ = function
    each = agent(charge_in, key={"charge": function}, verify={"charge": verify}, scope="shop")
    assert tool_messages(each.invoke({"messages": "go"}, thread()))[0].text == f"{key}={key}"


def test_a_lone_parameter_named_like_an_argument_gets_the_dict_and_a_warning(agent):
    each = agent(Script("paid"), key={"charge": lambda cents: cents["cents"]}, scope="shop")
    with pytest.warns(UserWarning, match=r"lambda cents, \*\*_"):
        assert tool_messages(each.invoke({"messages": "go"}, thread()))[0].text == "paid"


def test_the_model_is_asked_for_an_argument_that_a_key_names(agent):
    each = agent(Script("paid"), Answer(tool="charge"), CALL, DONE, key=BY_CENTS, scope="shop")
    first, second = tool_messages(each.invoke({"messages": "go"}, thread()))
    assert ("`cents`" in first.text, second.text) == (True, "paid")


def test_a_replay_after_its_result_is_dropped_does_not_run(driver, agent, store):
    charge = Script("paid")
    each = agent(charge, CALL, DONE)
    driver.invoke(each, config=thread())
    before = next(state for state in each.get_state_history(thread()) if state.next == ("tools",))
    age(store, 25 * HOUR)
    assert "already taken effect" in tool_messages(driver.invoke(each, None, before.config))[0].text
    assert charge.runs == 1


def test_noting_when_a_call_was_made_does_not_defeat_the_cache_of_answers(provider, store):
    server = provider(CALL, DONE)
    model, tools = gpt(server, cache=InMemoryCache()), [tool(Script("paid").function("charge"))]
    each = create_agent(model, tools, middleware=[ResilienceMiddleware(store=store)])
    each.invoke({"messages": "go"})
    each.invoke({"messages": "go"})
    asked = len(server.requests)
    each.invoke({"messages": "go"})
    assert len(server.requests) == asked


def test_the_model_hears_nothing_meant_for_the_operator_and_nested_protection_is_one_entry(driver, agent, store):
    inner = resilient(Script(TimeoutError()).function("charge"), write=True, store=store)
    each = agent(tool(inner), CALL, CALL, DONE, labels=lambda cents, **_: {"size": cents})
    messages = tool_messages(driver.invoke(each, config=thread()))
    (write,) = undaunted.pending(store=store)
    assert write.labels == {"thread": "one", "tool_call": messages[0].tool_call_id, "size": "5"}
    for message in messages:
        assert message.response_metadata == {"write_id": write.id, "key": write.key}
        assert "outcome unknown" in message.text
        assert "undaunted" not in message.text
        assert str(store.parent) not in message.text


def test_an_escalation_names_the_write_and_the_command(agent, store):
    state = agent(Script(TimeoutError()), escalate=True).invoke({"messages": "go"}, thread())
    question, (write,) = state["__interrupt__"][0].value, undaunted.pending(store=store)
    assert (question["write_id"], question["key"]) == (write.id, write.key)
    assert write.id in question["command"]
    assert json.loads(json.dumps(question)) == question


def test_a_handler_can_ask_for_the_default(driver, agent):
    (message,) = tool_messages(
        driver.invoke(agent(Script(TimeoutError()), on_failure=lambda _: DEFAULT), config=thread())
    )
    assert (message.status, "outcome unknown" in message.text) == ("error", True)
    with pytest.raises(KeyError):
        driver.invoke(agent(Script(KeyError()), safe=["charge"], on_failure=lambda _: DEFAULT), config=thread())


def raising(cause, *, is_chained=True):
    def step():
        try:
            raise cause
        except Exception as error:
            raise ToolException("the bank said no") from error if is_chained else None

    return step


HANDLED = {"handling": {"handle_tool_error": True}}
HIDDEN = {
    "handle_tool_error": (raising(TimeoutError()), HANDLED),
    "not chained": (raising(ConnectionResetError(), is_chained=False), HANDLED),
    "by a function": (raising(TimeoutError()), {"handling": {"handle_tool_error": lambda error: "sorry"}}),
    "an MCP client": (raising(MCPError(-32603, "Server returned an error response")), HANDLED),
    "middleware": (TimeoutError(), {"inner": [ToolErrorMiddleware(on_error=lambda error, request: "sorry")]}),
}


@pytest.mark.parametrize(("step", "options"), HIDDEN.values(), ids=HIDDEN)
def test_a_lost_reply_that_is_made_into_a_message_is_unknown_for_a_write_and_retried_if_safe(
    driver, agent, step, options
):
    charge = Script(step, "second")
    messages = tool_messages(driver.invoke(agent(charge, CALL, CALL, DONE, **options), config=thread()))
    assert (charge.runs, ["outcome unknown" in message.text for message in messages]) == (1, [True, True])
    look = agent(Script(step, "second"), safe=["charge"], **options)
    assert tool_messages(driver.invoke(look, config=thread()))[0].text == "second"


def test_a_validation_error_that_a_write_handles_is_unknown_only_if_the_write_had_begun(agent):
    charge = Script(lambda: TypeAdapter(int).validate_python("a receipt"))
    replies = Answer(tool="charge", args={"cents": "five"}), CALL, CALL, DONE
    each = agent(charge, *replies, handling={"handle_validation_error": True}, key={"charge": lambda: 1}, scope="shop")
    messages = tool_messages(each.invoke({"messages": "go"}, thread()))
    assert (charge.runs, ["outcome unknown" in message.text for message in messages]) == (1, [False, True, True])


@pytest.mark.parametrize(("safe", "cause", "runs"), [([], ValueError(), 1), (["charge"], TimeoutError(), 3)])
def test_a_tools_own_message_stands_for_its_refusal_or_once_retries_are_spent(agent, store, safe, cause, runs):
    charge = Script(raising(cause))
    state = agent(charge, safe=safe, max_retries=2, **HANDLED).invoke({"messages": "go"}, thread())
    assert (tool_messages(state)[0].text, charge.runs) == ("the bank said no", runs)


def test_a_tool_that_handles_its_errors_keeps_its_own_state(driver, agent):
    class Counter(BaseTool):
        count: int = 0

        def _run(self, cents: int) -> int:
            self.count += 1
            return self.count

    counter = Counter(name="charge", description="Counts.", handle_tool_error=True)
    driver.invoke(agent(counter, CALL, CALL, DONE), config=thread())
    assert (counter.count, counter.handle_tool_error) == (2, True)


@pytest.mark.parametrize("declared", [{"key": {"pay": lambda: 1}, "scope": "shop"}, {"single_request": ["pay"]}])
@pytest.mark.filterwarnings("error::UserWarning")
def test_a_declared_write_that_is_a_safe_tools_fallback_runs_once(driver, agent, store, declared):
    pay = Script(TimeoutError())
    options = {"safe": ["charge"], "tool_fallbacks": {"charge": [tool(pay.function("pay"))]}, "retry_on": Exception}
    each = agent(Script(ConnectionResetError()), CALL, CALL, DONE, **options, **declared)
    messages = tool_messages(driver.invoke(each, config=thread()))
    (write,) = undaunted.pending(store=store)
    assert (pay.runs, write.operation) == (1, "pay")
    assert [message.response_metadata["write_id"] for message in messages] == [write.id] * 2
