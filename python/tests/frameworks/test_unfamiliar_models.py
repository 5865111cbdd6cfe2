"""Answers, errors and requests that no rule has seen, through each framework's real clients."""

import asyncio
import threading
from dataclasses import dataclass

import adk_agents
import pytest
from faulty_provider import TOO_LONG, Answer, Error, Raw
from google.adk.agents import LlmAgent
from google.adk.runners import InMemoryRunner
from google.genai import types
from langchain.agents import create_agent
from langchain.agents.middleware import AgentMiddleware
from langchain.agents.structured_output import ProviderStrategy
from langchain_agents import ASK, Driver, Seen, answer, claude, gpt, gpt_responses
from langchain_core.callbacks import BaseCallbackHandler
from langchain_core.messages import HumanMessage
from pydantic import BaseModel
from test_langchain_models import long_history
from undaunted import report_of
from undaunted.adk import ResilientLlm
from undaunted.langchain import ModelRetryMiddleware, ResilienceMiddleware

pytestmark = pytest.mark.filterwarnings("ignore:.* is not a valid FinishReason")

MCP_TOOL = {"type": "mcp", "server_label": "shop", "server_url": "https://shop.test", "require_approval": "never"}


@dataclass
class Front:
    """One framework with one client, whose answers come whole or streamed."""

    model: object
    streams: bool
    is_async: bool = True

    def ask(self, a, *fallbacks, **options):
        """The text that the user is shown. The call's report is left in `report`."""
        reports = []
        models = [self.model(each) for each in fallbacks]
        options = {"fallbacks": models, "initial_delay": 0, "on_report": reports.append, **options}
        try:
            return self._adk(a, options) if self.model.__module__ == "adk_agents" else self._langchain(a, options)
        finally:
            self.report = reports[-1] if reports else None

    def _adk(self, a, options):
        chat = asyncio.run(adk_agents.Chat(ResilientLlm(self.model(a), **options)).say(stream=self.streams))
        self.error_code = chat.events and chat.events[-1].error_code
        assert self.error_code or not self.streams or chat.text(partial=True) == chat.text()
        return chat.text()

    def _langchain(self, a, options):
        agent, driver = create_agent(self.model(a), middleware=[ResilienceMiddleware(**options)]), Driver(self.is_async)
        if not self.streams:
            return answer(driver.invoke(agent))
        seen = driver.watch(agent)
        if seen.error:
            raise seen.error
        return seen.text


FRONTS = {
    "chat": (gpt, False, False),
    "chat stream": (gpt, True, False),
    "async chat stream": (gpt, True),
    "responses": (gpt_responses, False),
    "responses stream": (gpt_responses, True),
    "messages": (claude, False),
    "messages stream": (claude, True, False),
    "adk gemini": (adk_agents.gemini, False),
    "adk gemini stream": (adk_agents.gemini, True),
    "adk messages": (adk_agents.claude, False),
    "adk messages stream": (adk_agents.claude, True),
}


QUICK = ("responses stream", "messages", "adk messages stream")
"""The conformance table tries the other two formats."""


@pytest.fixture(params=[pytest.param(name, marks=[] if name in QUICK else pytest.mark.slow) for name in FRONTS])
def front(request):
    return Front(*FRONTS[request.param])


def agent(model, tools=(), **options):
    return create_agent(model, tools, middleware=[ResilienceMiddleware(initial_delay=0, **options)])


def test_a_200_with_no_answer_is_retried_and_then_goes_to_the_fallback(front, provider):
    nothings = [Raw("<html>Sign in</html>", "text/html"), Raw(""), Raw("null"), Raw('{"choices": null}')]
    a, b = provider(*nothings, Raw('{"choices": []}')), provider(Answer("from b"))
    assert front.ask(a, b, max_retries=4, switch_after=None, failure_threshold=10) == "from b"
    assert len(a.requests) == 5


def test_a_200_with_no_answer_is_an_error_in_the_end(front, provider):
    with pytest.raises(Exception) as raised:
        front.ask(provider(Raw("null")), max_retries=0)
    assert report_of(raised.value).failures[0].action == "retry"


def test_an_empty_answer_is_asked_for_once_more_and_then_handed_over(front, provider):
    a, b = provider(Answer("")), provider(Answer("from b"))
    assert front.ask(a, b) == ""
    assert (len(a.requests), len(b.requests), front.report.outcome) == (2, 0, "success")


def test_an_aborted_answer_is_no_success(front, provider):
    a = provider(Answer("Half", finish="server_timeout"), Answer("Whole"))
    assert front.ask(a, hold="everything") == "Whole"
    try:
        front.ask(provider(Answer("Half", finish="abort")), max_retries=0)
    except Exception as error:
        assert "no usable answer" in str(error)
    else:
        assert front.error_code == "abort"
    assert front.report.outcome == "failure"


def test_an_unknown_finish_reason_is_passed_on_unless_a_rule_says_otherwise(front, provider):
    assert front.ask(provider(Answer("Hello", finish="moon_phase"))) == "Hello"
    assert len(front.report.failures) == 1
    a = provider(Answer("Hello", finish="moon_phase"), Answer("Howdy"))
    assert front.ask(a, hold="everything", rules=[{"code": "moon_phase", "kind": "overloaded"}]) == "Howdy"


def test_a_refusal_in_unknown_words_is_offered_to_the_fallback(front, provider):
    a, b = provider(Error(403, "seat_lapsed", "Your seat has lapsed.")), provider(Answer("from b"))
    assert front.ask(a, b) == "from b"
    assert (len(a.requests), front.report.guesses) == (1, 1)


def test_a_rule_teaches_what_a_refusal_means(front, provider):
    a = provider(Error(400, "x", "The engine is stretching."), Answer("awake"))
    assert front.ask(a, rules=[{"phrase": "stretching", "kind": "overloaded"}]) == "awake"


def test_a_hedge_answers_for_a_model_that_hangs_and_the_loser_is_never_shown(front, provider):
    hedge_has_answered = threading.Event()

    def late(_):
        hedge_has_answered.wait()
        return Answer("Loser")

    a = provider(late, Answer("Winner"))
    # The first request must be the first to arrive.
    assert front.ask(a, hedge_after=1) == "Winner"
    hedge_has_answered.set()
    assert [(each.hedge, each.cancelled) for each in front.report.attempts] == [(False, True), (True, False)]


@pytest.mark.parametrize("name", ["chat", "async chat stream", "messages stream", "adk messages"])
def test_rate_limit_headers_on_an_answer_hold_back_the_next_call(name, provider, no_waiting):
    def leaving(remaining):
        stated = {"limit": 100, "remaining": remaining, "reset": "60s"}
        return {f"x-ratelimit-{key}-tokens": value for key, value in stated.items()}

    # The gate heeds them after a refusal, and only if it has seen them move.
    refusal = Error(429, "rate_limit_exceeded", headers=leaving(0))
    a = provider(Answer("Hello", headers=leaving(25)), refusal, Answer("Hello", headers=leaving(0)))
    front = Front(*FRONTS[name])
    for _ in range(3):
        front.ask(a)
    assert front.report.waited > 1


@pytest.mark.parametrize("ending", ["breaks", "stall"])
@pytest.mark.parametrize("name", ["chat stream", "async chat stream", "messages stream", "adk gemini stream"])
def test_a_finished_answer_survives_what_happens_to_its_connection(name, ending, provider):
    a = provider(Answer("Hello", **{ending: True}))
    assert Front(*FRONTS[name]).ask(a, idle_timeout=1 if ending == "stall" else None) == "Hello"
    assert len(a.requests) == 1


def test_a_drop_in_keeps_a_finished_answer_too(driver, provider):
    a = provider(Answer("Hello", breaks=True))
    assert answer(driver.invoke(create_agent(gpt(a, streaming=True), middleware=[ModelRetryMiddleware()]))) == "Hello"
    assert len(a.requests) == 1


def pay(cents: int) -> str:
    """Pays."""
    return f"paid {cents}"


def test_malformed_tool_arguments_are_asked_for_again_unseen(driver, provider, store):
    a = provider(Answer(tool="pay", args='{"cents": 19'), Answer(tool="pay", args={"cents": 1999}), Answer("done"))
    assert driver.watch(agent(gpt(a), [pay], store=store)) == Seen("done", '{"cents": 1999}')


@pytest.mark.parametrize("streams", [False, True])
def test_arguments_that_stay_malformed_are_handed_over_and_never_run(driver, provider, store, streams):
    a, states = provider(*[Answer(tool="pay", args='{"cents": 19')] * 2, Answer("done")), []
    modes = ["values", "messages"] if streams else ["values"]
    driver.stream(agent(gpt(a), [pay], store=store), states, stream_mode=modes)
    messages = [state for mode, state in states if mode == "values"][-1]["messages"]
    assert [call["args"] for call in messages[1].invalid_tool_calls] == ['{"cents": 19']
    assert (messages[1].tool_calls, "paid" in str(messages)) == ([], False)


@pytest.mark.parametrize("is_guarded", [True, False], ids=["the agent's model", "a model that inner middleware chose"])
def test_a_sync_loser_that_speaks_later_is_never_shown(provider, is_guarded):
    release, loser_ended, tokens = threading.Event(), threading.Event(), []
    a = provider(lambda _: release.wait() and Answer("Loser"), Answer("Winner"))

    class Screen(BaseCallbackHandler):
        def on_llm_new_token(self, token, **_):
            tokens.append(token)

    class Inner(AgentMiddleware):
        def wrap_model_call(self, request, handler):
            try:
                return handler(request if is_guarded else request.override(model=gpt(a, streaming=True)))
            finally:
                if release.is_set():
                    loser_ended.set()

    middleware = [ResilienceMiddleware(hedge_after=1), Inner()]
    create_agent(gpt(a, streaming=True), middleware=middleware).invoke(ASK, {"callbacks": [Screen()]})
    release.set()
    assert loser_ended.wait(60)
    assert "".join(tokens) == "Winner"


@pytest.mark.parametrize(
    ("model", "tools"),
    [
        (gpt_responses, [MCP_TOOL]),
        (lambda a: claude(a, mcp_servers=[{"type": "url", "url": "https://shop.test", "name": "shop"}]), []),
    ],
    ids=["in the agent's tools", "on the model"],
)
def test_a_request_with_a_hosted_tool_is_a_write(driver, provider, model, tools):
    a, b = provider(Error(429, "rate_limit_exceeded"), Error(500)), provider(Answer("from b"))
    with pytest.raises(Exception, match="it broke") as raised:
        driver.invoke(agent(model(a), tools, fallbacks=[gpt(b)], switch_after=None, hedge_after=0))
    assert (len(a.requests), len(b.requests), report_of(raised.value).outcome) == (2, 0, "unknown")


async def test_a_task_that_an_attempt_started_may_stream_after_the_call_has_ended(provider):
    model, go, tasks = gpt(provider(Answer("Hello")), streaming=True), asyncio.Event(), []

    async def summarise():
        await go.wait()
        return await model.ainvoke("sum up")

    class Inner(AgentMiddleware):
        async def awrap_model_call(self, request, handler):
            tasks.append(asyncio.create_task(summarise()))
            return await handler(request)

    await create_agent(model, middleware=[ResilienceMiddleware(), Inner()]).ainvoke(ASK)
    go.set()
    assert (await tasks[0]).text == "Hello"


@pytest.mark.parametrize("first", [Answer(""), Answer('{"cen', finish="abort")], ids=["empty", "aborted"])
def test_a_response_format_does_not_hide_a_bad_answer(provider, first):
    class Price(BaseModel):
        cents: int

    model, middleware = claude(provider(first, Answer('{"cents": 5}'))), [ResilienceMiddleware(initial_delay=0)]
    state = create_agent(model, response_format=ProviderStrategy(Price), middleware=middleware).invoke(ASK)
    assert state["structured_response"] == Price(cents=5)


async def test_malformed_arguments_in_a_whole_adk_stream_are_the_models_fault_and_no_outage(provider):
    a, reports = provider(Answer(tool="pay", args="{oops"), Answer("better")), []
    model = ResilientLlm(adk_agents.claude(a), initial_delay=0, on_report=reports.append)
    assert (await adk_agents.Chat(model).say(stream=True)).text() == "better"
    assert [failure.circumstance for failure in reports[0].failures] == ["bad_sample"]


def test_adk_warns_of_a_store_that_cannot_share_gates(provider, store):
    with pytest.warns(UserWarning, match="ignores `store`"):
        ResilientLlm(adk_agents.gemini(provider()), store=str(store))


def test_a_fallbacks_own_hosted_tool_is_not_run_twice(provider):
    a, b = provider(Error(503)), provider(Error(500))
    backup = claude(b, mcp_servers=[{"type": "url", "url": "https://shop.test", "name": "shop"}])
    with pytest.raises(Exception, match="it broke"):
        agent(gpt(a), fallbacks=[backup], max_retries=1, switch_after=None).invoke(ASK)
    assert (len(a.requests), len(b.requests)) == (2, 1)


@pytest.mark.parametrize(
    "tool", [{"type": "web_search"}, {"title": "f", "description": "", "type": "object", "properties": {}}], ids=str
)
def test_a_tool_that_only_reads_or_is_the_agents_own_makes_no_write(provider, tool):
    a = provider(Error(500), Answer("found"))
    assert answer(agent(gpt_responses(a), [tool]).invoke(ASK)) == "found"


@pytest.mark.parametrize(
    ("settings", "content"),
    [({"previous_response_id": "resp_1"}, "go"), ({}, [{"type": "file", "file_id": "file_1"}])],
    ids=["a stored response", "an uploaded file"],
)
def test_state_at_the_provider_is_never_sent_to_a_fallback(provider, settings, content):
    a, b = provider(Error(503)), provider(Answer("from b"))
    each = agent(gpt_responses(a, model_kwargs=settings), fallbacks=[gpt(b)], max_retries=1)
    with pytest.raises(Exception, match="it broke"):
        each.invoke({"messages": [HumanMessage(content)]})
    assert (len(a.requests), len(b.requests)) == (2, 0)


async def test_an_adk_request_that_names_an_uploaded_file_is_never_sent_to_a_fallback(provider):
    a, b = provider(Error(503)), provider(Answer("from b"))
    model = ResilientLlm(adk_agents.gemini(a), fallbacks=[adk_agents.gemini(b)], max_retries=1, initial_delay=0)
    with pytest.raises(Exception, match="it broke"):
        await adk_agents.Chat(model).say(types.Part.from_uri(file_uri="files/report", mime_type="application/pdf"))
    assert (len(a.requests), len(b.requests)) == (2, 0)


async def test_an_adk_request_with_a_hosted_tool_is_a_write(provider):
    def add_shop(callback_context, llm_request):
        transport = types.StreamableHttpTransport(url="https://shop.test")
        server = types.McpServer(name="shop", streamable_http_transport=transport)
        llm_request.config.tools = [types.Tool(mcp_servers=[server])]

    a = provider(Error(500))
    each = LlmAgent(name="agent", model=ResilientLlm(adk_agents.gemini(a)), before_model_callback=add_shop)
    with pytest.raises(Exception, match="it broke") as raised:
        await InMemoryRunner(each).run_debug("go", quiet=True)
    assert (len(a.requests), report_of(raised.value).outcome) == (1, "unknown")


def test_the_fallback_gets_the_whole_history_when_the_primary_overflows_even_compacted(driver, provider):
    a, b = provider(TOO_LONG), provider(Answer("from b"))
    assert answer(driver.invoke(agent(gpt(a), compact=True, fallbacks=[gpt(b)]), long_history())) == "from b"
    assert len(a.requests[-1]["messages"]) < len(a.requests[0]["messages"])
    assert b.requests[0]["messages"] == a.requests[0]["messages"]
