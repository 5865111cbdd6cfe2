"""Asking a person, by interrupt, before giving up."""

import pytest
from faulty_provider import OUT_OF_CREDIT, Answer
from langchain.agents import create_agent
from langchain_agents import answer, gpt, thread, tool_messages
from langchain_core.tools import tool
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.types import Command, interrupt
from scripted_tool import Script
from undaunted import ToolCallError
from undaunted.langchain import ResilienceMiddleware

CALL = Answer(tool="charge", args={"cents": 5})
LOST = ConnectionResetError()

pytestmark = pytest.mark.filterwarnings("ignore:charge was not retried")


@pytest.fixture
def run(driver, provider, store):
    """Runs an agent to its first question, and gives the function that answers."""

    def start(script, *replies, **options):
        middleware = ResilienceMiddleware(escalate=True, store=store, max_retries=0, **options)
        model = gpt(provider(*replies or (CALL, Answer("done"))))
        agent = create_agent(
            model, [tool(script.function("charge"))], middleware=[middleware], checkpointer=InMemorySaver()
        )

        def resume(value):
            return driver.invoke(agent, value if value is None else Command(resume=value), thread())

        return driver.invoke(agent, config=thread())["__interrupt__"][0].value, resume

    return start


def test_the_question_names_the_call_and_what_went_wrong(run):
    question, _ = run(Script(LOST))
    assert (question["tool"], question["arguments"]) == ("charge", {"cents": 5})
    assert question["report"]["outcome"] == "unknown"


@pytest.mark.parametrize("safe", [[], ["charge"]])
@pytest.mark.parametrize(
    ("decision", "runs", "status", "told"),
    [
        ("retry", 2, "success", "second"),
        ({"use": "by hand"}, 1, "success", "by hand"),
        ("give_up", 1, "error", "person"),
    ],
)
def test_a_persons_answer_is_followed(run, safe, decision, runs, status, told):
    charge = Script(LOST, "second")
    _, resume = run(charge, safe=safe)
    (message,) = tool_messages(resume(decision))
    assert (charge.runs, message.status) == (runs, status)
    assert told in message.text


def test_each_retry_of_an_unknown_write_needs_its_own_answer(run):
    charge = Script(LOST)
    _, resume = run(charge)
    for value, runs in [("retry", 2), (None, 2), ("what?", 2), ("retry", 2)]:
        question = resume(value)["__interrupt__"][0].value
        assert charge.runs == runs
    for value in (question["answers"][0], None):
        assert "__interrupt__" in resume(value)
        assert charge.runs == 3
    assert tool_messages(resume({"use": "found"}))[0].text == "found"
    assert charge.runs == 3


def test_a_tools_own_question_is_not_confused_with_ours(run):
    approvals = []
    effects = Script(LOST, "charged")
    _, resume = run(Script(lambda: (approvals.append(interrupt("approve?")), effects())[1]))
    assert resume("yes")["__interrupt__"][0].value["tool"] == "charge"
    assert resume("retry")["__interrupt__"][0].value == "approve?"
    assert tool_messages(resume("yes, again"))[0].text == "charged"
    assert approvals == ["yes", "yes, again"]


def test_a_person_can_top_up_the_account_and_retry_the_model(run):
    question, resume = run(Script(), OUT_OF_CREDIT, Answer("back"))
    assert "quota" in question["error"]
    assert answer(resume("retry")) == "back"


def test_retry_after_a_writes_definite_error_leaves_the_repeat_to_the_model(run):
    charge = Script(ToolCallError("charge", "card declined", retryable=False), "second")
    _, resume = run(charge, CALL, CALL, Answer("done"))
    first, second = tool_messages(resume("retry"))
    assert (first.status, "card declined" in first.text, second.text) == ("error", True, "second")
