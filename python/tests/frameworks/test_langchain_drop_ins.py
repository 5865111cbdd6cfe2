"""The drop-ins for LangChain's retry and fallback middleware."""

import openai
import pytest
from faulty_provider import HANG, OUT_OF_CREDIT, Answer, Error
from langchain.agents import create_agent
from langchain.agents import middleware as stock
from langchain_agents import ASK, answer, gpt, tool_messages
from langchain_core.tools import tool
from langgraph.errors import GraphInterrupt
from scripted_tool import Script
from undaunted import report_of, resilient, set_testing
from undaunted.langchain import ModelFallbackMiddleware, ModelRetryMiddleware, ResilienceMiddleware, ToolRetryMiddleware

CALL = Answer(tool="charge", args={"cents": 5})


@pytest.fixture
def told(driver, provider):
    """What the model is told of one call of a tool."""

    def run(function, *middleware):
        agent = create_agent(gpt(provider(CALL, Answer("done"))), [tool(function)], middleware=middleware)
        (message,) = tool_messages(driver.invoke(agent))
        return message.name, message.status, message.text

    return run


@pytest.mark.parametrize("ours", [ToolRetryMiddleware, ModelRetryMiddleware])
def test_the_attributes_and_defaults_are_langchains(ours):
    theirs = vars(getattr(stock, ours.__name__)())
    del theirs["retry_on"]
    assert {name: getattr(ours(), name) for name in theirs} == theirs


@pytest.mark.parametrize(
    "options", [{}, {"max_retries": 0}, {"on_failure": repr}, {"retry_on": (ValueError,)}], ids=str
)
def test_a_failed_tool_reads_as_it_does_under_langchain(told, options):
    ours, theirs = (
        told(Script(ValueError("no")).function("charge"), kind(initial_delay=0, **options))
        for kind in (ToolRetryMiddleware, stock.ToolRetryMiddleware)
    )
    assert ours == theirs


def test_a_failed_model_reads_as_it_does_under_langchain(driver, provider):
    model = gpt(provider(Error(500)), max_retries=0)
    ours, theirs = (
        answer(driver.invoke(create_agent(model, middleware=[kind(initial_delay=0)])))
        for kind in (ModelRetryMiddleware, stock.ModelRetryMiddleware)
    )
    assert ours == theirs


def test_a_bare_class_means_that_class(told):
    charge = Script(TimeoutError(), KeyError("bug"))
    with pytest.raises(KeyError):
        told(charge.function("charge"), ToolRetryMiddleware(retry_on=TimeoutError, initial_delay=0))
    assert charge.runs == 2


@pytest.mark.parametrize("kind", [ToolRetryMiddleware, ModelRetryMiddleware])
def test_a_misspelt_on_failure_is_an_error_at_construction(kind):
    with pytest.raises(ValueError, match="on_failure"):
        kind(on_failure="contine")


def test_an_old_name_for_on_failure_warns_at_the_callers_line():
    with pytest.warns(DeprecationWarning) as caught:
        assert ToolRetryMiddleware(on_failure="raise").on_failure == "error"
    assert caught[0].filename == __file__


def test_an_agent_takes_two_instances(told):
    middleware = ToolRetryMiddleware(tools=["other"]), ToolRetryMiddleware(tools=["charge"], initial_delay=0)
    assert told(Script(ValueError(), "ok").function("charge"), *middleware)[2] == "ok"


@pytest.mark.parametrize("nested", [False, True])
def test_an_unknown_write_inside_is_never_told_to_try_again(told, store, nested):
    charge = Script(ConnectionResetError())
    write = resilient(write=True, store=store)(charge.function("charge"))
    write = resilient(write) if nested else write
    assert "try again" not in told(write, ToolRetryMiddleware(initial_delay=0))[2].lower()
    assert charge.runs == 1


@pytest.mark.parametrize(("error", "requests"), [(Error(500), 3), (OUT_OF_CREDIT, 1)])
def test_sdk_retries_do_not_multiply(driver, provider, error, requests):
    a = provider(error)
    state = driver.invoke(create_agent(gpt(a), middleware=[ModelRetryMiddleware(initial_delay=0)]))
    assert answer(state).startswith(f"Model call failed after {requests} attempt")
    assert len(a.requests) == requests


def test_waits_follow_the_arguments_unless_the_server_asks_for_longer(provider):
    a = provider(Error(500), Error(429, "rate_limit_exceeded", headers={"retry-after": "45"}), Error(500))
    retry = ModelRetryMiddleware(max_retries=3, initial_delay=10, jitter=False, on_failure="error")
    with set_testing(True), pytest.raises(openai.InternalServerError) as raised:
        create_agent(gpt(a), middleware=[retry]).invoke(ASK)
    assert [attempt.wait for attempt in report_of(raised.value).attempts] == pytest.approx([0, 10, 45, 40], abs=2)


def test_a_hint_of_two_weeks_is_not_waited_for(driver, provider):
    a = provider(Error(429, "rate_limit_exceeded", headers={"retry-after": "1209600"}))
    assert "1 attempt" in answer(driver.invoke(create_agent(gpt(a), middleware=[ModelRetryMiddleware()])))


def test_a_timeout_is_opt_in(driver, provider):
    retry = ModelRetryMiddleware(timeout=1, initial_delay=0)
    assert answer(driver.invoke(create_agent(gpt(provider(HANG, Answer("awake"))), middleware=[retry]))) == "awake"


@pytest.mark.parametrize(("gate", "requests"), [(False, 12), (True, 10)])
@pytest.mark.filterwarnings("ignore:.*because it has no gate")
def test_a_gate_is_opt_in(provider, gate, requests):
    a, b = provider(Error(503)), provider(Answer("from b"))
    fallback = ModelFallbackMiddleware(gpt(b), gate=gate, cooldown=600)
    agent = create_agent(gpt(a, max_retries=0), middleware=[fallback])
    assert {answer(agent.invoke(ASK)) for _ in range(12)} == {"from b"}
    assert len(a.requests) == requests


@pytest.mark.parametrize("retry", [ModelRetryMiddleware, stock.ModelRetryMiddleware], ids=["ours", "langchain's"])
@pytest.mark.parametrize(("backup", "text"), [(Answer("from b"), "from b"), (Error(500), "Model call failed after 3")])
def test_fallback_acts_outside_an_inner_continue(driver, provider, retry, backup, text):
    a, b = provider(Error(500)), provider(backup)
    middleware = [ModelFallbackMiddleware(gpt(b, max_retries=0)), retry(initial_delay=0)]
    assert answer(driver.invoke(create_agent(gpt(a, max_retries=0), middleware=middleware))).startswith(text)
    assert len(a.requests) == 3


def test_fallback_acts_outside_resilience_middleware_that_continues(driver, provider):
    a, b = provider(OUT_OF_CREDIT), provider(Answer("from b"))
    middleware = [ModelFallbackMiddleware(gpt(b)), ResilienceMiddleware(on_failure="continue")]
    assert answer(driver.invoke(create_agent(gpt(a), middleware=middleware))) == "from b"


def test_an_inner_continue_stands_when_fallback_on_rejects_the_error(driver, provider):
    a, b = provider(Error(500)), provider(Answer("from b"))
    middleware = [ModelFallbackMiddleware(gpt(b), fallback_on=KeyError), ModelRetryMiddleware(max_retries=0)]
    assert answer(driver.invoke(create_agent(gpt(a), middleware=middleware))).startswith("Model call failed")
    assert b.requests == []


def test_fallback_raises_the_last_models_error(driver, provider):
    a, b = provider(Error(400, message="from a")), provider(Error(401, message="from b"))
    with pytest.raises(openai.AuthenticationError, match="from b"):
        driver.invoke(create_agent(gpt(a), middleware=[ModelFallbackMiddleware(gpt(b))]))


@pytest.mark.parametrize(
    "make",
    [
        lambda model: ModelRetryMiddleware(retry_on=lambda _: True),
        ModelFallbackMiddleware,
        lambda model: ResilienceMiddleware(retry_on=lambda _: True, fallbacks=[model], on_failure="continue"),
    ],
    ids=["retry", "fallback", "resilience"],
)
async def test_an_interrupt_passes_through_a_rule_to_retry_everything(provider, make):
    model, signal = gpt(provider()), GraphInterrupt()
    middleware, request, handler = make(model), stock.ModelRequest(model=model, messages=[]), Script(signal)

    async def async_handler(_):
        return handler()

    with pytest.raises(GraphInterrupt) as from_sync:
        middleware.wrap_model_call(request, handler)
    with pytest.raises(GraphInterrupt) as from_async:
        await middleware.awrap_model_call(request, async_handler)
    assert from_sync.value is from_async.value is signal
    assert handler.runs == 2
