"""What someone who watches an agent's tokens sees when a stream breaks."""

import pytest
from faulty_provider import Answer, Error
from langchain.agents import create_agent
from langchain.agents.middleware import AgentMiddleware
from langchain_agents import ASK, Seen, answer, claude, gpt, gpt_responses
from langchain_core.exceptions import IncompleteStreamError
from langchain_core.language_models import FakeListChatModel
from langchain_core.tools import tool
from undaunted.langchain import ModelFallbackMiddleware, ModelRetryMiddleware, ResilienceMiddleware

PAY = {"tool": "pay", "args": {"cents": 1999}}


@pytest.fixture(params=[gpt, gpt_responses, claude])
def model(request):
    return request.param


@pytest.fixture
def paid():
    return []


@pytest.fixture
def agent(paid, store):
    @tool
    def pay(cents: int) -> str:
        """Pays."""
        paid.append(cents)
        return "paid"

    def make(model, *middleware, **options):
        middleware = middleware or [ResilienceMiddleware(initial_delay=0, store=store, **options)]
        return create_agent(model, [pay], middleware=middleware)

    return make


def test_a_stream_that_ends_inside_tool_arguments_is_retried_unseen(driver, provider, model, agent, paid):
    a = provider(Answer(**PAY, cut=1), Answer(**PAY), Answer("done"))
    assert driver.watch(agent(model(a))) == Seen("done", '{"cents": 1999}')
    assert paid == [1999]


def test_half_an_argument_never_reaches_the_tool(driver, provider, model, agent, paid):
    seen = driver.watch(agent(model(provider(Answer(**PAY, cut=1))), max_retries=1))
    assert isinstance(seen.error, IncompleteStreamError)
    assert (seen.arguments, paid) == ("", [])


def test_arguments_cut_by_the_token_limit_are_invalid_not_repaired(driver, provider, agent, paid):
    a = provider(Answer(tool="pay", args='{"cents": 19', finish="length"), Answer("done"))
    state = driver.invoke(agent(gpt(a, streaming=True)))
    assert [call["args"] for call in state["messages"][1].invalid_tool_calls] == ['{"cents": 19']
    assert paid == []


def test_a_cut_after_text_was_shown_is_an_error_and_no_replay(driver, provider, model, agent):
    a, b = provider(Answer("Hello", cut=1), Answer("Hello")), provider(Answer("from b"))
    seen = driver.watch(agent(model(a), fallbacks=[gpt(b)]))
    assert (seen.text, type(seen.error)) == ("Hel", IncompleteStreamError)
    assert (len(a.requests), len(b.requests)) == (1, 0)


def test_holding_everything_shows_only_the_whole_answer(driver, provider, model, agent):
    a = provider(Answer("Hello", cut=1), Answer("Howdy"))
    assert driver.watch(agent(model(a), hold="everything")) == Seen("Howdy")


def test_a_stream_that_nobody_watches_is_retried_after_text(driver, provider, model, agent):
    a = provider(Answer("Hello", cut=1), Answer("Howdy"))
    assert answer(driver.invoke(agent(model(a, streaming=True)))) == "Howdy"


def test_a_stream_that_only_opened_is_retried(driver, provider, model, agent):
    a = provider(Answer("Hello", cut=0), Error(529), Answer("Howdy"))
    assert driver.watch(agent(model(a))) == Seen("Howdy")


def test_silence_after_text_is_an_idle_timeout(driver, provider, agent):
    seen = driver.watch(agent(gpt(provider(Answer("Hello", cut=1, stall=True))), idle_timeout=0.2))
    assert seen.text == "Hel"
    assert isinstance(seen.error, TimeoutError)


def test_silence_before_text_is_retried(driver, provider, agent):
    a = provider(Answer("Hello", cut=0, stall=True), Answer("Howdy"))
    assert driver.watch(agent(gpt(a), first_token_timeout=1)) == Seen("Howdy")


def test_a_server_that_never_sends_a_finish_reason_can_be_declared(driver, provider, agent):
    a = provider(Answer("Hello", cut=2))
    assert driver.watch(agent(gpt(a, require_finish_signal=False))) == Seen("Hello")


def test_a_model_that_keeps_count_of_its_calls_still_does(driver):
    fake = FakeListChatModel(responses=["one", "two"])
    agent = create_agent(fake, middleware=[ResilienceMiddleware()])
    assert [driver.watch(agent).text for _ in range(2)] == ["one", "two"]


def test_tokens_are_not_repeated_when_inner_middleware_chooses_the_model(driver, provider, agent):
    a = provider(Answer("Hello", cut=1), Answer("Hello"))

    class Choose(AgentMiddleware):
        def wrap_model_call(self, request, handler):
            return handler(request.override(model=gpt(a, require_finish_signal=True)))

        async def awrap_model_call(self, request, handler):
            return await self.wrap_model_call(request, handler)

    seen = driver.watch(agent(gpt(provider()), ResilienceMiddleware(initial_delay=0), Choose()))
    assert (seen.text, type(seen.error)) == ("Hel", IncompleteStreamError)


@pytest.mark.parametrize(("hold", "cut"), [("tool-calls", 0), ("everything", 1)])
async def test_astream_events_shows_one_answer(provider, agent, hold, cut):
    events = agent(gpt(provider(Answer("Hello", cut=cut), Answer("Howdy"))), hold=hold).astream_events(ASK)
    chunks = [event["data"]["chunk"] async for event in events if event["event"] == "on_chat_model_stream"]
    assert "".join(chunk.text for chunk in chunks) == "Howdy"


def test_the_drop_ins_retry_a_cut_tool_call_unseen(driver, provider, agent, paid):
    a = provider(Answer(**PAY, cut=1), Answer(**PAY), Answer("done"))
    assert driver.watch(agent(gpt(a), ModelRetryMiddleware(initial_delay=0))) == Seen("done", '{"cents": 1999}')
    assert paid == [1999]


@pytest.mark.parametrize("order", [1, -1], ids=["fallback outside", "retry outside"])
def test_the_drop_ins_do_not_repeat_tokens(driver, provider, agent, order):
    a, b = provider(Answer("Hello", cut=1), Answer("Hello")), provider(Answer("from b"))
    middleware = [ModelFallbackMiddleware(gpt(b)), ModelRetryMiddleware(initial_delay=0, on_failure="error")]
    seen = driver.watch(agent(gpt(a), *middleware[::order]))
    assert (seen.text, type(seen.error)) == ("Hel", IncompleteStreamError)
    assert (len(a.requests), len(b.requests)) == (1, 0)
