"""OpenAI's Responses API, which reports errors inside a 200. LangChain raises those as a bare `ValueError`."""

import pytest
from faulty_provider import Answer, Error, Failed
from langchain.agents import create_agent
from langchain_agents import answer, gpt, gpt_responses
from langchain_core.messages import AIMessage, HumanMessage
from undaunted import classify
from undaunted.langchain import ModelRetryMiddleware, ResilienceMiddleware

pytestmark = pytest.mark.usefixtures("no_waiting")


@pytest.fixture(params=[None, "response.failed", "error"])
def failing(request, provider):
    """A provider that fails with a code and then answers, and a model for it: unstreamed, or by each event."""

    def start(code, message="it broke"):
        a = provider(Failed(code, message, request.param), Answer("from a"))
        return a, gpt_responses(a, streaming=request.param is not None)

    return start


def agent(model, **options):
    return create_agent(model, middleware=[ResilienceMiddleware(**options)])


@pytest.mark.parametrize("code", ["server_error", "server_is_overloaded", "rate_limit_exceeded"])
def test_a_transient_error_is_retried(driver, failing, code):
    _, model = failing(code)
    assert answer(driver.invoke(agent(model))) == "from a"


@pytest.mark.parametrize("streaming", [False, True])
def test_a_gateways_error_inside_a_chat_completion_is_retried_too(driver, provider, streaming):
    a = provider(Failed(502, "Provider returned error"), Answer("from a"))
    assert answer(driver.invoke(agent(gpt(a, streaming=streaming)))) == "from a"


def test_anybody_elses_value_error_is_a_bug_whatever_it_says():
    with pytest.raises(ValueError, match="rate_limit") as raised:
        raise ValueError("rate_limit_exceeded: try again")
    assert classify(raised.value).kind == "other"


def test_the_wait_that_the_message_asks_for_is_kept(driver, failing):
    (_, model), retries = failing("rate_limit_exceeded", "Rate limit reached. Please try again in 7s."), []
    driver.invoke(agent(model, on_retry=retries.append))
    assert retries[0].failure.wait_hint == 7


def test_out_of_credit_goes_to_the_fallback_after_one_request(driver, failing, provider):
    a, model = failing("insufficient_quota")
    assert answer(driver.invoke(agent(model, fallbacks=[gpt(provider(Answer("from b")))]))) == "from b"
    assert len(a.requests) == 1


def test_a_drop_in_does_not_retry_out_of_credit(driver, failing):
    a, model = failing("insufficient_quota")
    driver.invoke(create_agent(model, middleware=[ModelRetryMiddleware()]))
    assert len(a.requests) == 1


def test_a_history_that_is_too_long_is_compacted(driver, failing):
    a, model = failing("context_length_exceeded")
    history = [kind("words " * 50) for _ in range(5) for kind in (HumanMessage, AIMessage)]
    driver.invoke(agent(model, compact=True), {"messages": [*history, HumanMessage("go")]})
    assert len(a.requests[1]["input"]) < len(a.requests[0]["input"])


def test_a_refused_prompt_is_raised_as_it_came(driver, failing):
    a, model = failing("invalid_prompt")
    with pytest.raises(ValueError, match="invalid_prompt"):
        driver.invoke(agent(model))
    assert len(a.requests) == 1


def test_the_sdks_retries_are_off(driver, provider):
    a = provider(Error(500))
    driver.invoke(agent(gpt_responses(a), max_retries=2, on_failure="continue"))
    assert len(a.requests) == 3


@pytest.mark.parametrize("streaming", [False, True])
def test_a_tool_call_cut_by_the_token_limit_is_handed_over_as_invalid(driver, provider, streaming):
    a, reports = provider(Answer(tool="pay", args='{"cents": 19', finish="max_output_tokens")), []
    state = driver.invoke(agent(gpt_responses(a, streaming=streaming), on_report=reports.append))
    assert (state["messages"][1].tool_calls, len(a.requests)) == ([], 1)
    assert [failure.kind for failure in reports[0].failures] == ["output_truncated"]
