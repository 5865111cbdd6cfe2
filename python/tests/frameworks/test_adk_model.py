"""`ResilientLlm` in real agents."""

import asyncio

import pytest
from adk_agents import Chat, claude, gemini
from faulty_provider import HANG, OUT_OF_CREDIT, Answer, Error, Outage
from google.adk.models import BaseLlm, Gemini, LlmRequest, LlmResponse
from google.genai import errors, types
from undaunted.adk import ResilientLlm

PAY = {"tool": "pay", "args": {"cents": 1999, "tip": 1}}


def resilient(model, **options):
    return ResilientLlm(model, **{"initial_delay": 0.001} | options)


class Scripted(BaseLlm):
    """Gives one response for each call, and scribbles on its request as real models do."""

    model: str = "scripted"
    responses: list
    seen: list = []  # noqa: RUF012

    async def generate_content_async(self, llm_request, stream=False):
        self.seen.append((llm_request.model, len(llm_request.contents), llm_request.tools_dict))
        llm_request.contents.append(types.UserContent("scribble"))
        yield self.responses[min(len(self.seen), len(self.responses)) - 1]


async def test_out_of_credit_costs_one_request_and_then_a_fallback(provider):
    a, b = provider(OUT_OF_CREDIT), provider(Answer("from b"))
    assert (await Chat(resilient(gemini(a), fallbacks=[claude(b)])).say()).text() == "from b"
    assert (len(a.requests), [request["model"] for request in b.requests]) == (1, ["claude"])


async def test_out_of_credit_with_no_fallback_raises_the_original(provider):
    a = provider(OUT_OF_CREDIT)
    with pytest.raises(errors.ClientError):
        await Chat(resilient(gemini(a))).say()
    assert len(a.requests) == 1


@pytest.mark.parametrize(
    "model", [claude, lambda a: gemini(a, retry_options=types.HttpRetryOptions(attempts=3))], ids=["claude", "gemini"]
)
@pytest.mark.parametrize("stream", [False, True])
async def test_sdk_retries_do_not_multiply(provider, model, stream):
    a = provider(Error(503))
    with pytest.raises(Exception, match="it broke"):
        await Chat(resilient(model(a), max_retries=2)).say(stream=stream)
    assert len(a.requests) == 3


async def test_the_users_model_keeps_its_own_retries(provider):
    model = claude(provider(Answer("hi"), Error(500, headers={"retry-after-ms": "1"}), Answer("again")))
    await Chat(resilient(model)).say()
    assert (await Chat(model).say()).text() == "again"


async def test_fifty_agents_wait_out_an_outage_at_one_gate(provider):
    outage = Outage(seconds=2)
    model = gemini(provider(outage))
    chats = await asyncio.gather(*(Chat(resilient(model, cooldown=0.25, initial_delay=0.2)).say() for _ in range(50)))
    assert [chat.text() for chat in chats] == ["done"] * 50
    # One request from each, the retries that open the gate, and a probe for each cooldown.
    assert len(outage.refused) <= 50 + 10 + 9


async def test_an_open_gate_is_shared_by_agents_with_their_own_model_objects(provider):
    a, b = provider(Error(503)), gemini(provider(Answer("from b")))
    for _ in range(4):
        await Chat(resilient(gemini(a), fallbacks=[b], max_retries=0, failure_threshold=2, cooldown=600)).say()
    assert len(a.requests) == 2


async def test_a_model_that_hangs_times_out_and_is_retried(provider):
    assert (await Chat(resilient(gemini(provider(HANG, Answer("awake"))), timeout=1)).say()).text() == "awake"


async def test_retry_after_is_obeyed(provider, no_waiting):
    a, retries = provider(Error(429, "RESOURCE_EXHAUSTED", headers={"retry-after": "7"}), Answer("ok")), []
    await Chat(resilient(gemini(a), on_retry=retries.append)).say()
    assert [retry.wait for retry in retries] == [pytest.approx(7, abs=1)]


@pytest.mark.parametrize("model", [gemini, claude])
async def test_a_stream_that_ends_inside_tool_arguments_is_retried_unseen(provider, model):
    paid = []

    def pay(cents: int, tip: int = 0):
        """Pays."""
        paid.append((cents, tip))

    a = provider(Answer(**PAY, cut=1), Answer(**PAY), Answer("done"))
    assert (await Chat(resilient(model(a)), [pay]).say(stream=True)).text() == "done"
    assert paid == [(1999, 1)]


@pytest.mark.parametrize("model", [gemini, claude])
async def test_a_cut_after_text_was_shown_is_an_error_and_no_replay(provider, model):
    a = provider(Answer("Hello", cut=1), Answer("Hello"))
    chat = Chat(resilient(model(a)))
    with pytest.raises(ConnectionError, match="finish reason"):
        await chat.say(stream=True)
    assert (chat.text(partial=True), chat.text(), len(a.requests)) == ("Hel", "", 1)


async def test_holding_everything_shows_only_the_whole_answer(provider):
    a = provider(Answer("Hello", cut=1), Answer("Howdy"))
    chat = await Chat(resilient(gemini(a), hold="everything")).say(stream=True)
    assert (chat.text(partial=True), chat.text()) == ("Howdy", "Howdy")


async def test_silence_in_a_stream_is_an_idle_timeout(provider):
    with pytest.raises(TimeoutError):
        await Chat(resilient(gemini(provider(Answer("Hello", cut=1, stall=True))), idle_timeout=0.2)).say(stream=True)


@pytest.mark.parametrize(
    ("code", "calls"),
    [
        *[(code, 1) for code in ("SAFETY", "PROHIBITED_CONTENT", "BLOCKLIST", "MAX_TOKENS", "CANCELLED", "NOVEL")],
        *[(code, 5) for code in ("RESOURCE_EXHAUSTED", "UNAVAILABLE", "DEADLINE_EXCEEDED")],
        ("MALFORMED_FUNCTION_CALL", 3),
    ],
)
async def test_an_error_code_is_retried_as_it_deserves_and_then_delivered(code, calls, no_waiting):
    model = Scripted(responses=[LlmResponse(error_code=code)])
    chat = await Chat(resilient(model, max_retries=4)).say()
    assert ([event.error_code for event in chat.events], len(model.seen)) == ([code], calls)


async def test_a_wait_hint_in_an_error_message_is_obeyed(no_waiting):
    busy, retries = LlmResponse(error_code="RESOURCE_EXHAUSTED", error_message="Please retry in 20s."), []
    await Chat(resilient(Scripted(responses=[busy]), max_retries=1, on_retry=retries.append)).say()
    assert [retry.wait for retry in retries] == [pytest.approx(20, abs=1)]


async def test_a_fallback_with_no_key_is_passed_over(provider):
    a, b, c = provider(Answer("from a"), OUT_OF_CREDIT), provider(), provider(Answer("from c"))
    keyless = Gemini(model="gemini-2.5-pro", base_url=b.url, client_kwargs={"vertexai": False})
    model = resilient(gemini(a), fallbacks=[keyless, gemini(c)])
    assert [(await Chat(model).say()).text() for _ in range(2)] == ["from a", "from c"]


async def test_each_attempt_gets_its_own_copy_of_the_request_but_the_same_tools():
    a = Scripted(responses=[LlmResponse(error_code="UNAVAILABLE")])
    b = Scripted(model="backup", responses=[LlmResponse(content=types.ModelContent("ok"))])
    request = LlmRequest(model="scripted", contents=[types.UserContent("go")])
    responses = [each async for each in resilient(a, fallbacks=[b], max_retries=1).generate_content_async(request)]
    assert [response.content.parts[0].text for response in responses] == ["ok"]
    assert [seen[:2] for seen in a.seen + b.seen] == [("scripted", 1), ("scripted", 1), ("backup", 1)]
    assert all(seen[2] is request.tools_dict for seen in a.seen + b.seen)
    assert request == LlmRequest(model="scripted", contents=[types.UserContent("go")])


async def test_on_failure_continue_gives_an_error_event(provider):
    (event,) = (await Chat(resilient(gemini(provider(OUT_OF_CREDIT)), on_failure="continue")).say()).events
    assert event.error_code == "MODEL_CALL_FAILED"
    assert "quota" in event.error_message


async def test_the_report_has_the_tokens(provider):
    reports = []
    await Chat(resilient(gemini(provider(Answer("hi"))), on_report=reports.append)).say()
    assert (reports[0].usage.input_tokens, reports[0].usage.output_tokens) == (10, 5)


def test_the_name_and_capabilities_are_the_primarys(provider):
    model = gemini(provider())
    assert (resilient(model).model, resilient(model).capabilities) == (model.model, model.capabilities)


@pytest.mark.parametrize("options", [{"on_report": "log"}, {"policy": {"max_retries": 1}}, {"store": ""}], ids=str)
def test_a_mistaken_option_is_an_error_at_construction(provider, options):
    with pytest.raises((ValueError, TypeError), match=next(iter(options))):
        ResilientLlm(gemini(provider()), **options)
