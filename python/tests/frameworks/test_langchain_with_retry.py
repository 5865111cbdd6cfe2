"""The drop-in for `Runnable.with_retry`."""

import pytest
from faulty_provider import Answer, Error
from langchain_agents import gpt
from langchain_core.output_parsers import StrOutputParser
from langchain_core.runnables import RunnableLambda
from langgraph.errors import GraphInterrupt
from openai import InternalServerError
from scripted_tool import Script
from undaunted import report_of
from undaunted.langchain import with_retry

pytestmark = pytest.mark.usefixtures("no_waiting")


def runnable(script):
    return RunnableLambda(lambda value: script())


def test_stop_after_attempt_counts_every_attempt(driver):
    script = Script(ValueError())
    with pytest.raises(ValueError):
        driver.invoke(with_retry(runnable(script), stop_after_attempt=3), 1)
    assert script.runs == 3


@pytest.mark.parametrize("include_raw", [False, True])
def test_the_sdks_retries_do_not_multiply_inside_a_chain(driver, provider, include_raw):
    a = provider(Error(500))
    schema = {"title": "t", "type": "object", "properties": {}}
    structured = gpt(a).with_structured_output(schema, include_raw=include_raw)
    with pytest.raises(InternalServerError):
        driver.invoke(with_retry(RunnableLambda(str) | structured, stop_after_attempt=3), 1)
    assert len(a.requests) == 3


def test_waits_follow_exponential_jitter_params():
    params = {"initial": 20, "exp_base": 3, "max": 100, "jitter": 0}
    with pytest.raises(ValueError) as raised:
        with_retry(runnable(Script(ValueError())), stop_after_attempt=4, exponential_jitter_params=params).invoke(1)
    assert [attempt.wait for attempt in report_of(raised.value).attempts] == pytest.approx([0, 20, 60, 100], abs=2)


def test_a_bare_class_means_that_class(driver):
    script = Script(TimeoutError(), KeyError())
    with pytest.raises(KeyError):
        driver.invoke(with_retry(runnable(script), retry_if_exception_type=TimeoutError), 1)
    assert script.runs == 2


def test_an_interrupt_is_not_retried_alone_or_in_a_batch(driver):
    script = Script(GraphInterrupt())
    with pytest.raises(GraphInterrupt):
        driver.invoke(with_retry(runnable(script)), 1)
    with pytest.raises(GraphInterrupt):
        driver.batch(with_retry(runnable(script)), [1])
    assert script.runs == 2


def test_each_result_of_a_batch_stays_with_its_input(driver):
    lost = ValueError("for good")
    scripts = [Script(ValueError(), ValueError(), "late"), Script("first"), Script(lost), Script(ValueError(), "next")]
    retrying = with_retry(RunnableLambda(lambda index: scripts[index]()))
    assert driver.batch(retrying, [0, 1, 2, 3], return_exceptions=True) == ["late", "first", lost, "next"]
    assert [script.runs for script in scripts] == [3, 1, 3, 2]


def test_sdk_retries_do_not_multiply_and_bound_arguments_are_kept(driver, provider):
    a = provider(Error(500))
    with pytest.raises(Exception, match="it broke"):
        driver.invoke(with_retry(gpt(a).bind(seed=7)), "hi")
    assert [request["seed"] for request in a.requests] == [7, 7, 7]


@pytest.mark.parametrize("in_a_chain", [False, True])
def test_a_stream_is_retried_before_its_first_text_and_not_after(driver, provider, in_a_chain):
    a, chunks = provider(Error(500), Answer("Hello", cut=0), Answer("Hello", cut=1), Answer("Hello")), []
    model = with_retry(gpt(a), stop_after_attempt=5)
    with pytest.raises(Exception, match="finish reason"):
        driver.stream(RunnableLambda(str) | model if in_a_chain else model, chunks, "hi")
    assert "".join(chunk.text for chunk in chunks) == "Hel"
    assert [request["messages"][0]["content"] for request in a.requests] == ["hi"] * 3


def test_an_earlier_steps_failure_is_not_retried_on_half_its_output(driver, provider):
    a, seen = provider(Answer("Hello", cut=1)), []
    chain = gpt(a, require_finish_signal=True) | StrOutputParser() | with_retry(RunnableLambda(seen.append))
    with pytest.raises(Exception, match="finish signal"):
        driver.stream(chain, [], "hi")
    assert seen == []
