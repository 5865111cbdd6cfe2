"""What `undaunted.pydantic_ai` does about failures, beyond the rows that all fronts share."""

import asyncio
import json
import threading
from dataclasses import dataclass, replace
from datetime import UTC, datetime

import pytest
import undaunted
from comparing import told
from faulty_provider import OUT_OF_CREDIT, TOO_LONG, Answer, Error, Failed, Raw
from pydantic_ai import Agent, BinaryContent, FunctionToolset, ModelHTTPError, ModelRetry, Tool, ToolReturn, UserError
from pydantic_ai.capabilities import NativeTool
from pydantic_ai.messages import ModelRequest, ModelResponse, TextPart, ThinkingPart, UserPromptPart
from pydantic_ai.models.function import FunctionModel
from pydantic_ai.models.openai import OpenAIChatModel
from pydantic_ai.native_tools import MCPServerTool, WebSearchTool
from pydantic_ai.providers.openai import OpenAIProvider
from pydantic_ai_agents import CLAUDE, GEMINI, QUICK, answer, chat, claude, kiosk, responses
from scripted_tool import Script
from undaunted.pydantic_ai import ResilientModel, ResilientTools

DONE = Answer("All done.")
CHARGE = Answer(tool="charge", args={"cents": 5})
KEYED = {"key": {"charge": lambda _: "order-1"}, "scope": "shop"}

each_api = pytest.mark.parametrize("model", [chat, responses, CLAUDE, GEMINI])
whole_or_streamed = pytest.mark.parametrize("streamed", [False, True], ids=["whole", "streamed"])


@each_api
@whole_or_streamed
async def test_the_sdk_s_own_retries_do_not_multiply_ours(provider, model, streamed):
    server = provider(Error(503))
    with pytest.raises(ModelHTTPError) as raised:
        await answer(Agent(ResilientModel(model(server), **QUICK)), streamed=streamed)
    assert len(server.requests) == undaunted.report_of(raised.value).attempt_count == 4


@each_api
async def test_a_stream_that_closes_early_is_asked_for_again_unseen(provider, model):
    server = provider(Answer("Never mind.", cut=1), DONE)
    assert await answer(Agent(ResilientModel(model(server), hold="everything", **QUICK)), streamed=True) == "All done."


async def test_a_server_that_gives_no_finish_reason_can_be_excused(provider):
    model = chat(provider(Answer("All done.", cut=2)))
    with pytest.raises(ConnectionError, match="require_finish_reason=False"):
        await answer(Agent(ResilientModel(model)), streamed=True)
    assert await answer(Agent(ResilientModel(model, require_finish_reason=False)), streamed=True) == "All done."


@pytest.mark.parametrize("model", [chat, responses])
@whole_or_streamed
async def test_an_error_inside_a_200_is_classified_by_its_code(provider, model, streamed):
    first, second, retries = provider(Failed("server_error"), Failed("insufficient_quota")), provider(DONE), []
    wrapped = ResilientModel(model(first), fallbacks=[chat(second)], on_retry=retries.append, **QUICK)
    assert await answer(Agent(wrapped), streamed=streamed) == "All done."
    assert [retry.failure.kind for retry in retries] == ["server_error", "quota_exhausted"]


@each_api
@whole_or_streamed
async def test_a_web_page_is_no_answer(provider, model, streamed):
    server = provider(Raw("<html>Log in</html>", "text/html"), DONE)
    assert await answer(Agent(ResilientModel(model(server), **QUICK)), streamed=streamed) == "All done."


async def test_another_provider_gets_its_own_settings_and_the_history_as_it_was(provider):
    class Shouting(FunctionModel):
        def prepare_messages(self, messages, parameters=None):
            return [ModelRequest([UserPromptPart("HELLO?")])]

    def refuse(*_):
        raise ModelHTTPError(402, "m")

    server, reports = provider(DONE), []
    primary = Shouting(refuse, settings={"temperature": 0.1, "top_p": 0.2})
    prices = {"m": undaunted.Prices(1e6, 2e6)}
    fallback = chat(server, settings={"temperature": 0.9})
    model = ResilientModel(primary, fallbacks=[fallback], prices=prices, on_report=reports.append)
    await Agent(model, model_settings={"seed": 7}).run("Hello?")
    [request] = server.requests
    assert (request["temperature"], request["seed"], "top_p" in request) == (0.9, 7, False)
    assert request["messages"] == [{"role": "user", "content": "Hello?"}]
    assert reports[0].cost == 20


@pytest.mark.slow
async def test_a_fallback_continues_the_response_that_it_suspended(provider):
    first, second = provider(OUT_OF_CREDIT, DONE), provider(Answer("So far, ", finish="pause_turn"), Answer("so good."))
    result = await Agent(ResilientModel(chat(first), fallbacks=[claude(second)])).run("Hello?")
    assert "so good." in result.output
    assert (len(first.requests), len(second.requests)) == (1, 2)


@pytest.mark.parametrize(
    ("tool", "requests"), [(WebSearchTool(), 2), (MCPServerTool(id="shop", url="http://127.0.0.1:9/mcp"), 1)]
)
async def test_a_request_with_a_native_tool_is_resent_only_if_that_just_reads(provider, tool, requests):
    server = provider(Error(500), DONE)
    model = ResilientModel(responses(server), on_failure=lambda _: "Sorry.", **QUICK)
    await Agent(model, capabilities=[NativeTool(tool)]).run("Hello?")
    assert len(server.requests) == requests


async def test_a_request_that_names_a_stored_response_stays_with_its_provider(provider):
    spare = provider(DONE)
    model = ResilientModel(responses(provider(OUT_OF_CREDIT)), fallbacks=[chat(spare)])
    with pytest.raises(ModelHTTPError):
        await Agent(model).run("Hello?", model_settings={"openai_previous_response_id": "resp_1"})
    assert spare.requests == []


async def test_a_history_that_is_too_long_is_shortened_for_the_request_alone(provider):
    server, reports = provider(*[CHARGE] * 6, TOO_LONG, DONE), []
    model = ResilientModel(chat(server), compact=True, on_report=reports.append)
    result = await Agent(model, tools=[Script("word " * 200).function("charge")]).run("The task.")
    refused, sent = (request["messages"] for request in server.requests[-2:])
    assert len(result.all_messages()) == 14
    assert (sent[0], sent[-2:]) == (refused[0], refused[-2:])
    assert len(sent) < len(refused)
    assert "shortened the history" in str(reports[-1])


@pytest.mark.slow
async def test_reasoning_that_a_provider_refuses_is_left_out(provider):
    refusal = Error(400, "invalid_request_error", "messages.1.content.0: Invalid `signature` in `thinking` block")
    server = provider(refusal, DONE)
    thought = ThinkingPart("Hmm.", signature="stale", provider_name="anthropic")
    history = [
        ModelRequest([UserPromptPart("Hi.")]),
        ModelResponse([thought, TextPart("Hi.")], provider_name="anthropic"),
    ]
    await Agent(ResilientModel(claude(server))).run("Hello?", message_history=history)
    assert ["stale" in json.dumps(request) for request in server.requests] == [True, False]


@whole_or_streamed
async def test_on_failure_may_answer_for_the_model(provider, streamed):
    model = ResilientModel(chat(provider(OUT_OF_CREDIT)), on_failure="continue")
    assert "quota" in await answer(Agent(model), streamed=streamed)


async def test_on_failure_may_end_a_stream_that_broke(provider):
    model = ResilientModel(chat(provider(Answer("All done.", cut=1))), on_failure=lambda _: " [cut]")
    assert await answer(Agent(model), streamed=True) == "All [cut]"


def test_a_fallback_still_serves_on_a_new_event_loop(provider):
    spare = provider(DONE)
    spare.keeps_connections = True
    fallback = OpenAIChatModel("m", provider=OpenAIProvider(base_url=spare.url, api_key="dummy"))
    agent = Agent(ResilientModel(chat(provider(OUT_OF_CREDIT)), fallbacks=[fallback]))
    assert [asyncio.run(agent.run("Go.")).output for _ in range(2)] == ["All done."] * 2


def shop(server, script, store, **options):
    return Agent(chat(server), tools=[script.function("charge")], capabilities=[ResilientTools(store=store, **options)])


async def test_an_unknown_write_is_held_back_within_its_conversation_only(provider, store):
    server, script = provider(*[CHARGE, DONE] * 3), Script(ConnectionResetError(), "charged")
    agent = shop(server, script, store, single_request=["charge"])
    first = await agent.run("Charge.")
    await agent.run("Try again.", message_history=first.all_messages())
    assert script.runs == 1
    assert ["outcome unknown" in text for text in told(server)] == [True, True]
    assert undaunted.pending(store=store)[0].labels["thread"] == first.conversation_id
    await agent.run("Charge another customer.")
    assert told(server) == ["charged"]


async def test_a_subagent_does_not_repeat_an_unknown_write_of_its_earlier_task(provider, store):
    script = Script(ConnectionResetError(), "charged")
    clerk = shop(provider(CHARGE, DONE, CHARGE, DONE), script, store, single_request=["charge"])

    async def delegate(task: str):
        return (await clerk.run(task)).output

    server = provider(*(Answer(tool="delegate", args={"task": task}) for task in "AB"), DONE)
    await Agent(chat(server), tools=[delegate], capabilities=[ResilientTools(store=store)]).run("Go.")
    assert script.runs == 1


async def test_a_write_that_passes_its_own_timeout_is_unknown_and_not_to_be_retried(provider, store):
    async def charge(cents: int):
        await asyncio.Event().wait()

    server, tools = provider(CHARGE, DONE), ResilientTools(store=store, single_request=["charge"])
    await Agent(chat(server), tools=[Tool(charge, timeout=0.01)], capabilities=[tools]).run("Go.")
    assert "outcome unknown" in told(server)[0]


@pytest.mark.parametrize("owner", ["tool", "toolset", "agent"])
async def test_a_write_that_outlasts_its_own_timeout_is_left_to_finish_whatever_verify_says(provider, store, owner):
    may_finish = threading.Event()
    script = Script(lambda: may_finish.wait() and "charged")
    charge = script.function("charge")
    limited = {
        "tool": {"tools": [Tool(charge, timeout=0.1)]},
        "toolset": {"toolsets": [FunctionToolset([script.function("pay")], timeout=0.1).renamed({"charge": "pay"})]},
        "agent": {"tools": [charge], "tool_timeout": 0.1},
    }

    def repeat(request):
        may_finish.set()
        return DONE if request["messages"][-1]["content"] == "charged" else CHARGE

    server = provider(CHARGE, repeat)
    tools = ResilientTools(store=store, verify={"charge": lambda _: False}, **QUICK)
    try:
        await Agent(chat(server), capabilities=[tools], **limited[owner]).run("Go.")
    finally:
        may_finish.set()
    assert script.runs == 1
    assert "outcome unknown" in told(server)[0]


async def test_a_call_is_recognised_in_a_history_that_has_lost_its_times(provider, store):
    script = Script("charged")
    agent = shop(provider(CHARGE, DONE), script, store)
    request, response, *_ = (await agent.run("Go.")).all_messages()
    await agent.run(message_history=[request, replace(response, timestamp=datetime.now(UTC))])
    assert script.runs == 1


async def test_a_key_gets_a_lone_object_whole_and_naming_its_field_is_an_error(provider, store):
    @dataclass
    class Payment:
        cents: int

    def charge(payment: Payment):
        return "charged"

    def agent(key):
        tools = ResilientTools(store=store, key={"charge": key}, scope="shop")
        return Agent(chat(provider(CHARGE, DONE)), tools=[charge], capabilities=[tools])

    assert "charged" in str((await agent(lambda payment, **_: payment.cents).run("Go.")).all_messages())
    with pytest.raises(TypeError, match="`key` needs `cents`"):
        await agent(lambda cents, **_: cents).run("Go.")


@pytest.mark.parametrize(
    "errors", ["retry", *(pytest.param(each, marks=pytest.mark.slow) for each in ("error", "failed"))]
)
async def test_a_write_whose_mcp_server_dies_is_unknown(provider, store, tmp_path, errors):
    server = provider(*[Answer(tool="charge", args={"cents": 13})] * 2, DONE)
    toolset = kiosk(tmp_path / "charges", tool_error_behavior=errors)
    tools = ResilientTools(store=store, single_request=["charge"])
    await Agent(chat(server), toolsets=[toolset], capabilities=[tools]).run("Go.")
    assert ["outcome unknown" in text for text in told(server)] == [True, True]
    assert (tmp_path / "charges").read_text() == "13\n"


@pytest.mark.parametrize(("option", "runs", "words"), [("safe", 4, "Try again."), ("single_request", 1, "unknown")])
async def test_a_lost_reply_is_found_behind_a_model_retry(provider, store, option, runs, words):
    def lose():
        raise ModelRetry("Try again.") from ConnectionResetError()

    server, script = provider(CHARGE, DONE), Script(lose)
    await shop(server, script, store, **{option: ["charge"]}, **QUICK).run("Go.")
    assert script.runs == runs
    assert words in told(server)[0]


async def test_a_model_retry_frees_the_key_for_corrected_arguments(provider, store):
    server = provider(CHARGE, Answer(tool="charge", args={"cents": 6}), DONE)
    await shop(server, Script(ModelRetry("Try 6."), "charged"), store, **KEYED).run("Go.")
    assert told(server)[1] == "charged"


@pytest.mark.parametrize(
    "result",
    [{"id": 7}, ToolReturn("ok", content=[BinaryContent(b"\x89", media_type="image/png", identifier="a")], metadata=1)],
)
async def test_a_stored_result_tells_the_model_what_the_first_did(provider, store, result):
    server, script = provider(CHARGE, DONE, CHARGE, DONE), Script(result)
    for _ in range(2):
        await shop(server, script, store, **KEYED).run("Go.")
    first, second = ([message["content"] for message in request["messages"]] for request in server.requests[1::2])
    assert (script.runs, second) == (1, first)


async def test_a_scope_may_come_from_the_run_s_dependencies(provider, store):
    script = Script("charged")
    agent = shop(provider(*[CHARGE, DONE] * 3), script, store, key=KEYED["key"], scope=lambda deps: deps)
    for tenant in "ABA":
        await agent.run("Go.", deps=tenant)
    assert script.runs == 2


@pytest.mark.parametrize(
    ("make", "words"),
    [
        (lambda: ResilientModel("test", fallback=["test"]), "did you mean `fallbacks`"),
        (lambda: ResilientModel("test", retries=3), "max_retries"),
        (lambda: ResilientModel("test", fallbacks="test"), "must be a list"),
        (lambda: ResilientModel("test", hold="all"), "hold must be"),
        (lambda: ResilientModel(None), "expected a Pydantic AI model"),
        (lambda: ResilientTools(verfy={}), "did you mean `verify`"),
        (lambda: ResilientTools(compact=True), "compact"),
        (lambda: ResilientTools(fallbacks={"a": [Tool(Script().function("b"), requires_approval=True)]}), "approval"),
    ],
)
def test_a_mistake_in_the_options_is_refused_at_once(make, words):
    with pytest.raises((TypeError, ValueError), match=words):
        make()


async def test_a_misspelt_tool_draws_a_warning_once_the_tools_are_known(provider, store):
    with pytest.warns(UserWarning, match="did you mean `charge`"):
        await shop(provider(DONE), Script(), store, verify={"chrage": bool}).run("Go.")


async def test_a_second_capability_is_refused(provider, store):
    with pytest.raises(UserError, match="only one ResilientTools"):
        await shop(provider(CHARGE, DONE), Script(1), store).run("Go.", capabilities=[ResilientTools(store=store)])
