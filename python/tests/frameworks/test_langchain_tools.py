"""Tool calls under `ResilienceMiddleware`."""

import threading
from datetime import date
from enum import Enum
from typing import Annotated

import httpx
import pytest
from faulty_provider import HANG_UP, Answer
from langchain.agents import create_agent
from langchain_agents import ASK, gpt, thread, tool_messages
from langchain_core.messages import ToolMessage
from langchain_core.tools import InjectedToolCallId, StructuredTool, tool
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.types import Command, interrupt
from pydantic import TypeAdapter, ValidationError
from scripted_tool import Script
from undaunted import Happened, OutcomeUnknown, Policy, current_key, resilient
from undaunted.langchain import ResilienceMiddleware

CALL = Answer(tool="charge", args={"cents": 5})
DONE = Answer("done")

pytestmark = pytest.mark.filterwarnings("ignore:charge was not retried")


@pytest.fixture
def agent(provider, store):
    def make(script, *replies, outer=(), checkpoints=True, metadata=None, **options):
        charge = script if isinstance(script, StructuredTool) else tool(script.function("charge"))
        charge.metadata = metadata
        middleware = [*outer, ResilienceMiddleware(initial_delay=0, store=store, **options)]
        model = gpt(provider(*replies or (CALL, DONE)))
        return create_agent(model, [charge], middleware=middleware, checkpointer=checkpoints and InMemorySaver())

    return make


def test_a_payment_whose_reply_is_lost_is_made_once_though_the_model_repeats_it(driver, agent, provider):
    bank = provider(HANG_UP)
    charge, backup = Script(lambda: httpx.post(bank.url, json={}, timeout=None)), Script("backup")
    each = agent(charge, CALL, CALL, DONE, tool_fallbacks={"charge": [tool(backup.function("backup"))]})
    messages = tool_messages(driver.invoke(each, config=thread()))
    assert (len(bank.requests), backup.runs) == (1, 0)
    assert len(messages) == 2
    for message in messages:
        assert message.status == "error"
        assert "outcome unknown" in message.text.lower()
        assert "try again" not in message.text.lower()


def test_without_a_thread_each_invocation_is_its_own_scope(driver, agent):
    charge = Script(ConnectionResetError())
    each = agent(charge, CALL, CALL, DONE, CALL, CALL, DONE, checkpoints=False)
    driver.invoke(each)
    assert charge.runs == 1
    driver.invoke(each)
    assert charge.runs == 2


def test_an_unknown_write_holds_its_own_thread_only(driver, agent):
    charge = Script(ConnectionResetError())
    each = agent(charge, *[CALL, DONE] * 3)
    runs = [(driver.invoke(each, config=thread(name)), charge.runs)[1] for name in ("one", "one", "two")]
    assert runs == [1, 1, 2]


def test_a_delivered_write_may_be_repeated_on_purpose(driver, agent):
    state = driver.invoke(agent(Script("first", "second"), CALL, CALL, DONE), config=thread())
    assert [message.text for message in tool_messages(state)] == ["first", "second"]


def test_a_replay_from_a_checkpoint_gets_the_stored_result(driver, agent):
    charge = Script("first", "second")
    each = agent(charge)
    driver.invoke(each, config=thread())
    before = next(state for state in each.get_state_history(thread()) if state.next == ("tools",))
    assert [message.text for message in tool_messages(driver.invoke(each, None, before.config))] == ["first"]
    assert charge.runs == 1


class Card(Enum):
    DEBIT = "debit"


def test_reading_a_stored_result_builds_no_class_that_the_store_names(driver, agent):
    @tool(response_format="content_and_artifact")
    def charge(cents: int):
        """Charges."""
        return "charged", [Card.DEBIT, date.min]

    state = driver.invoke(agent(charge, CALL, CALL, DONE, key={"charge": lambda args: "k"}), config=thread())
    first, second = tool_messages(state)
    assert (first.artifact, second.artifact) == ([Card.DEBIT, date.min], ["debit", date.min])


def test_a_slow_writes_result_goes_to_the_models_repeat_under_its_new_id(driver, agent):
    release, runs = threading.Event(), []

    @tool
    def charge(cents: int, call_id: Annotated[str, InjectedToolCallId]) -> Command:
        """Charges."""
        runs.append(cents)
        release.wait()
        return Command(update={"messages": [ToolMessage("charged", tool_call_id=call_id, artifact={"receipt": 7})]})

    def repeat(_):
        release.set()
        return CALL

    state = driver.invoke(agent(charge, CALL, repeat, DONE, tool_policy=Policy(timeout=1)), config=thread())
    first, second = tool_messages(state)
    assert (first.status, second.text, second.artifact, runs) == ("error", "charged", {"receipt": 7}, [5])
    assert second.tool_call_id == state["messages"][3].tool_calls[0]["id"]


def test_a_write_that_asks_for_approval_runs_to_its_end_on_resume(driver, agent):
    charged = []

    @tool
    def charge(cents: int) -> str:
        """Charges."""
        charged.append((interrupt("approve?"), cents))
        return "charged"

    each = agent(charge, retry_on=Exception)
    assert driver.invoke(each, config=thread())["__interrupt__"][0].value == "approve?"
    assert tool_messages(driver.invoke(each, Command(resume="yes"), thread()))[0].text == "charged"
    assert charged == [("yes", 5)]


def test_a_write_still_waits_for_approval_after_an_answer_of_the_wrong_type(driver, agent):
    each = agent(Script(lambda: f"approved {interrupt('how much?', response_schema=int)}"))
    driver.invoke(each, config=thread())
    with pytest.raises(ValidationError):
        driver.invoke(each, Command(resume="lots"), thread())
    assert tool_messages(driver.invoke(each, Command(resume=5), thread()))[0].text == "approved 5"


@pytest.mark.parametrize(
    ("verdict", "runs", "told"), [(Happened("found"), 1, "found"), (False, 2, "second"), (None, 1, "unknown")]
)
def test_verify_settles_an_unknown_write(driver, agent, verdict, runs, told):
    charge = Script(TimeoutError(), "second")
    state = driver.invoke(agent(charge, verify={"charge": lambda args: verdict}), config=thread())
    assert told in tool_messages(state)[0].text
    assert charge.runs == runs


def test_a_write_that_is_sent_again_reads_the_same_key(driver, agent):
    keys, effects = [], Script(TimeoutError(), "ok")
    charge = Script(lambda: (keys.append(current_key()), effects())[1])
    driver.invoke(agent(charge, deduplicated=["charge"]), config=thread())
    assert keys[0] == keys[1] is not None


def test_an_explicit_key_makes_repeats_one_write(driver, agent):
    charge = Script("first", "second")
    state = driver.invoke(agent(charge, CALL, CALL, DONE, key={"charge": lambda args: args["cents"]}), config=thread())
    assert [message.text for message in tool_messages(state)] == ["first", "first"]


@pytest.mark.parametrize("mistake", [{}, {"cents": "5 cents"}], ids=["missing", "invalid"])
def test_the_model_can_correct_the_arguments_of_a_write_with_a_key(driver, agent, mistake):
    key = {"charge": lambda args: str(args["cents"])[0]}
    each = agent(Script("charged"), Answer(tool="charge", args=mistake), CALL, DONE, key=key, on_failure="error")
    first, second = tool_messages(driver.invoke(each, config=thread()))
    assert (first.status, "cents" in first.text, second.text) == ("error", True, "charged")


def test_a_writes_bad_arguments_are_not_retried_under_any_rule(driver, agent):
    retries = []
    each = agent(Script("ok"), Answer(tool="charge"), DONE, retry_on=Exception, on_retry=retries.append)
    assert (tool_messages(driver.invoke(each, config=thread()))[0].status, retries) == ("error", [])


@pytest.mark.parametrize("nothing", [None, ""])
def test_calls_for_which_there_is_no_key_are_not_one_write(driver, agent, nothing):
    each = agent(Script("first", "second"), CALL, CALL, DONE, key={"charge": lambda args: nothing})
    assert [message.text for message in tool_messages(driver.invoke(each, config=thread()))] == ["first", "second"]


def test_a_write_that_cannot_parse_its_receipt_is_not_taken_for_bad_arguments(driver, agent):
    charge = Script(lambda: TypeAdapter(int).validate_python("a receipt"))
    state = driver.invoke(agent(charge, CALL, CALL, DONE, on_failure="continue"), config=thread())
    assert ["outcome unknown" in message.text.lower() for message in tool_messages(state)] == [True, True]
    assert charge.runs == 1


@pytest.mark.parametrize("safe", [[], ["charge"]])
def test_the_model_is_told_of_an_unknown_write_inside_a_tool(driver, agent, store, safe):
    charge = Script(TimeoutError())
    each = agent(Script(resilient(lambda: charge(), write=True, store=store)), safe=safe)
    (message,) = tool_messages(driver.invoke(each, config=thread()))
    assert (message.status, "outcome unknown" in message.text.lower(), charge.runs) == ("error", True, 1)


@pytest.mark.parametrize(
    "declaration",
    [
        {"safe": ["charge"]},
        {"safe": ["ch*"]},
        {"metadata": {"readOnlyHint": True}},
        {"metadata": {"mcp": {"tool": {"annotations": {"idempotent_hint": True}}}}},
        {"single_request": ["charge"]},
        {"deduplicated": ["charge"]},
    ],
    ids=str,
)
def test_a_tool_is_retried_when_declared_so(driver, agent, declaration):
    state = driver.invoke(agent(Script(ConnectionRefusedError(), "ok"), **declaration), config=thread())
    assert tool_messages(state)[0].text == "ok"


def test_the_first_retry_that_a_tool_loses_brings_a_warning(agent, recwarn):
    each = agent(Script(ConnectionResetError()), *[CALL, DONE] * 2)
    each.invoke(ASK, thread("one"))
    each.invoke(ASK, thread("two"))
    assert sum("safe=['charge']" in str(warning.message) for warning in recwarn) == 1


def test_a_tool_that_hangs_times_out(driver, agent):
    release = threading.Event()
    each = agent(
        Script(release.wait),
        lambda _: CALL,
        lambda _: release.set() or DONE,
        safe=["*"],
        tool_policy=Policy(timeout=0.05),
    )
    (message,) = tool_messages(driver.invoke(each, config=thread()))
    assert message.status == "error"
    assert "time" in message.text


def test_a_fallback_tool_answers_under_the_name_that_the_model_called(driver, agent):
    charge = Script(ConnectionResetError())
    fallbacks = {"charge": [tool(Script("from backup").function("backup"))]}
    state = driver.invoke(agent(charge, safe=["charge"], tool_fallbacks=fallbacks, max_retries=2), config=thread())
    assert [(message.name, message.text) for message in tool_messages(state)] == [("charge", "from backup")]
    assert charge.runs == 3


@pytest.mark.parametrize("safe", [[], ["charge"]])
def test_a_bug_in_a_tool_is_raised_after_one_attempt(driver, agent, safe):
    charge = Script(KeyError("oops"))
    with pytest.raises(KeyError):
        driver.invoke(agent(charge, safe=safe), config=thread())
    assert charge.runs == 1


def test_on_failure_error_raises_for_an_unknown_write(driver, agent):
    with pytest.raises(OutcomeUnknown):
        driver.invoke(agent(Script(ConnectionResetError()), on_failure="error"), config=thread())


@pytest.mark.filterwarnings("ignore:`tools` names `other`")
def test_a_tool_outside_tools_is_left_alone(driver, agent):
    with pytest.raises(ConnectionResetError):
        driver.invoke(agent(Script(ConnectionResetError()), tools=["other"]), config=thread())


def test_of_two_instances_the_first_that_covers_a_tool_has_it(driver, agent, store):
    first = ResilienceMiddleware(tools=["charge"], models=False, store=store)
    state = driver.invoke(agent(Script("ok"), outer=[first]), config=thread())
    assert tool_messages(state)[0].text == "ok"


@pytest.mark.parametrize("config", [thread(), None], ids=["thread", "no thread"])
def test_a_subagent_given_the_same_task_again_does_not_repeat_an_unknown_write(driver, agent, config):
    pay = Script(TimeoutError())
    inner = agent(pay, *[CALL, DONE] * 2, checkpoints=False)
    delegate, task = Script(lambda: inner.invoke(ASK) and "it failed"), Answer(tool="charge", args={"cents": 0})
    driver.invoke(agent(delegate, task, task, DONE, checkpoints=False), config=config)
    assert (delegate.runs, pay.runs) == (2, 1)


def test_a_subagent_inside_a_tool_is_covered_in_its_own_right(driver, agent):
    inner = agent(Script(ConnectionResetError(), "inner"), safe=["charge"], checkpoints=False)

    @tool
    def charge(cents: int) -> str:
        """Delegates."""
        return tool_messages(inner.invoke(ASK))[0].text

    assert tool_messages(driver.invoke(agent(charge), config=thread()))[0].text == "inner"
