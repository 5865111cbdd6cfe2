"""Model calls under `ResilienceMiddleware`."""

import asyncio
import socket

import openai
import pytest
from faulty_provider import HANG, OUT_OF_CREDIT, TOO_LONG, Answer, Error, Outage
from langchain.agents import create_agent
from langchain.chat_models import init_chat_model
from langchain_agents import ASK, answer, claude, gpt
from langchain_core.messages import AIMessage, HumanMessage, SystemMessage, ToolMessage
from langchain_openai import ChatOpenAI
from undaunted import Policy, Prices, report_of
from undaunted.langchain import ResilienceMiddleware

QUICK = {"initial_delay": 0.001, "jitter": "none"}


def agent(model, *outer, **options):
    return create_agent(model, middleware=[*outer, ResilienceMiddleware(**QUICK | options)])


def bound(provider):
    return gpt(provider).bind(temperature=0)


def configurable(provider):
    return init_chat_model("openai:m", base_url=provider.url, api_key="dummy", configurable_fields=["temperature"])


def test_out_of_credit_costs_one_request_and_raises_the_original(driver, provider):
    a = provider(OUT_OF_CREDIT)
    with pytest.raises(openai.RateLimitError) as raised:
        driver.invoke(agent(gpt(a)))
    assert len(a.requests) == 1
    assert report_of(raised.value).attempts[0].failure.kind == "quota_exhausted"


def test_out_of_credit_goes_to_a_fallback_at_once(driver, provider):
    a, b = provider(OUT_OF_CREDIT), provider(Answer("from b"))
    assert answer(driver.invoke(agent(gpt(a), fallbacks=[claude(b)]))) == "from b"
    assert (len(a.requests), len(b.requests)) == (1, 1)


@pytest.mark.parametrize("model", [gpt, claude, bound, configurable])
def test_sdk_retries_do_not_multiply(driver, provider, model):
    a = provider(Error(500))
    with pytest.raises(Exception, match="it broke"):
        driver.invoke(agent(model(a), max_retries=2))
    assert len(a.requests) == 3


@pytest.mark.parametrize("make", [gpt, claude])
def test_the_users_model_keeps_its_own_retries(provider, make):
    a = provider(Answer("hi"), Error(500, headers={"retry-after-ms": "1"}), Answer("again"))
    model = make(a)
    agent(model).invoke(ASK)
    assert model.invoke("hi").text == "again"


async def test_fifty_agents_wait_out_an_outage_at_one_gate(provider):
    outage = Outage(seconds=2)
    a = provider(outage)
    states = await asyncio.gather(*(agent(gpt(a), cooldown=0.25, initial_delay=0.2).ainvoke(ASK) for _ in range(50)))
    assert [answer(state) for state in states] == ["done"] * 50
    # One request from each, the retries that open the gate, and a probe for each cooldown.
    assert len(outage.refused) <= 50 + 10 + 9


def test_an_open_gate_is_shared_by_agents_with_their_own_model_objects(provider):
    a, b = provider(Error(503)), provider(Answer("from b"))
    for _ in range(5):
        each = agent(gpt(a), fallbacks=[gpt(b)], max_retries=0, failure_threshold=2, cooldown=600)
        assert answer(each.invoke(ASK)) == "from b"
    assert len(a.requests) == 2


def test_a_model_that_hangs_times_out_and_is_retried(driver, provider):
    a = provider(HANG, Answer("awake"))
    assert answer(driver.invoke(agent(gpt(a), timeout=1))) == "awake"


def test_a_servers_hint_sets_the_wait(driver, provider, no_waiting):
    a, retries = provider(Error(429, "rate_limit_exceeded", headers={"retry-after": "7"}), Answer("ok")), []
    driver.invoke(agent(gpt(a), on_retry=retries.append))
    assert [retry.wait for retry in retries] == [pytest.approx(7, abs=1)]


def test_a_port_where_nothing_listens_is_soon_an_error_that_names_the_url(driver):
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{unused.getsockname()[1]}/v1"
        with pytest.raises(openai.APIConnectionError) as raised:
            driver.invoke(agent(ChatOpenAI(model="m", base_url=url, api_key="dummy")))
    assert report_of(raised.value).attempt_count == 3
    assert url in report_of(raised.value).summary


def test_a_fallback_gets_a_copy_without_anthropics_cache_markers(driver, provider):
    a, b = provider(OUT_OF_CREDIT), provider(Answer("from b"))
    marker = {"cache_control": {"type": "ephemeral"}}
    system = SystemMessage([{"type": "text", "text": "be brief", **marker}])
    middleware = ResilienceMiddleware(fallbacks=[gpt(b)])
    driver.invoke(create_agent(claude(a), system_prompt=system, middleware=[middleware]))
    assert "cache_control" in str(a.requests[0])
    assert "cache_control" not in str(b.requests[0])
    assert "cache_control" in system.content[0]


def long_history():
    messages = [HumanMessage("the task")]
    for step in range(8):
        call = {"name": "read", "args": {}, "id": f"call{step}"}
        messages += [AIMessage("", tool_calls=[call]), ToolMessage("word " * 100, tool_call_id=call["id"])]
    return {"messages": messages}


def test_compaction_keeps_the_task_and_each_call_with_its_result(driver, provider):
    a = provider(TOO_LONG, Answer("fits"))
    state = driver.invoke(agent(gpt(a), compact=True), long_history())
    whole, short = (request["messages"] for request in a.requests)
    assert len(short) < len(whole)
    assert (short[0], short[-1]) == (whole[0], whole[-1])
    calls = [call["id"] for message in short for call in message.get("tool_calls", ())]
    assert calls == [message["tool_call_id"] for message in short if message["role"] == "tool"]
    assert len(state["messages"]) == len(whole) + 1


def test_without_compaction_an_overflow_is_not_retried(driver, provider):
    a = provider(TOO_LONG)
    with pytest.raises(openai.BadRequestError):
        driver.invoke(agent(gpt(a)), long_history())
    assert len(a.requests) == 1


def test_a_malformed_tool_call_is_sampled_again(driver, provider):
    a = provider(Answer(tool="read", args="{oops"), Answer("better"))
    assert answer(driver.invoke(agent(gpt(a)))) == "better"


def test_an_answer_cut_by_the_token_limit_is_delivered_and_reported(driver, provider):
    a, reports = provider(Answer("half a", finish="length")), []
    assert answer(driver.invoke(agent(gpt(a), on_report=reports.append))) == "half a"
    assert [attempt.failure.kind for attempt in reports[0].attempts] == ["output_truncated"]


def test_the_report_has_tokens_and_cost(driver, provider):
    reports = []
    driver.invoke(agent(gpt(provider(Answer("hi"))), on_report=reports.append, prices={"m": Prices(1e5, 2e5)}))
    assert (reports[0].usage.input_tokens, reports[0].usage.output_tokens) == (10, 5)
    assert reports[0].cost == pytest.approx(2)


def test_on_failure_may_supply_the_answer(driver, provider):
    assert answer(driver.invoke(agent(gpt(provider(OUT_OF_CREDIT)), on_failure=lambda _: "sorry"))) == "sorry"


def test_two_instances_do_not_multiply_each_other(driver, provider):
    a = provider(Error(500))
    with pytest.raises(openai.InternalServerError):
        driver.invoke(agent(gpt(a), ResilienceMiddleware(max_retries=1, **QUICK)))
    assert len(a.requests) == 2


def test_model_policy_wins_over_shared_settings(provider):
    a = provider(Error(500))
    with pytest.raises(openai.InternalServerError):
        agent(gpt(a), max_retries=5, model_policy=Policy(max_retries=1)).invoke(ASK)
    assert len(a.requests) == 2


async def test_cancelling_an_agent_in_backoff_ends_it_at_once(provider):
    a, waiting = provider(Error(503)), asyncio.Event()
    run = asyncio.create_task(agent(gpt(a), initial_delay=100, on_retry=lambda _: waiting.set()).ainvoke(ASK))
    await waiting.wait()
    run.cancel()
    with pytest.raises(asyncio.CancelledError):
        await asyncio.wait_for(run, 30)
    assert len(a.requests) == 1


@pytest.mark.parametrize(
    "options",
    [
        {"on_failure": "contine"},
        {"hold": "all"},
        {"max_retrys": 1},
        {"max_retries": -1},
        {"fallbacks": "m"},
        {"verify": print},
        {"on_retry": "log"},
        {"policy": {"max_retries": 1}},
        {"tool_policy": {"max_retries": 1}},
        {"store": ""},
    ],
)
def test_a_mistaken_option_is_an_error_at_construction(options):
    with pytest.raises((ValueError, TypeError), match=next(iter(options))):
        ResilienceMiddleware(**options)
