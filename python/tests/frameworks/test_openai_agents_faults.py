"""What `undaunted.openai_agents` does about failures, beyond the rows that all fronts share."""

import asyncio
import json
import subprocess
import sys

import openai
import pytest
import undaunted
from agents import (
    Agent,
    HostedMCPTool,
    ModelRetrySettings,
    ModelSettings,
    RunConfig,
    Runner,
    RunState,
    SQLiteSession,
    ToolOutputText,
    UserError,
    WebSearchTool,
    function_tool,
    handoff,
)
from agents.extensions.handoff_filters import remove_all_tools
from agents.models.chatcmpl_helpers import ChatCmplHelpers
from comparing import told
from faulty_provider import OUT_OF_CREDIT, TOO_LONG, Answer, Error, Failed, Raw
from openai_agents_models import QUICK, answer, chat, kiosk, responses
from pydantic import BaseModel
from scripted_tool import Script
from undaunted.openai_agents import ResilientModel, resilient_tools

DONE = Answer("All done.")
CHARGE = Answer(tool="charge", args={"cents": 5})
ASK = Answer(tool="clerk", args={"input": "Charge."})
KEYED = {"key": {"charge": lambda _: "order-1"}, "scope": "shop"}

each_api = pytest.mark.parametrize("model", [chat, responses])
whole_or_streamed = pytest.mark.parametrize("streamed", [False, True], ids=["whole", "streamed"])


class Receipt(BaseModel):
    cents: int


def desk(model, *, agent=None, **options):
    return Agent("desk", model=ResilientModel(model, **{**QUICK, **options}), **agent or {})


@each_api
@whole_or_streamed
async def test_neither_the_client_s_retries_nor_the_runner_s_multiply_ours(provider, model, streamed):
    server = provider(Error(503))
    settings = ModelSettings(retry=ModelRetrySettings(max_retries=2, policy=lambda _: True))
    for agent in ({}, {"model_settings": settings}):
        server.requests.clear()
        with pytest.raises(openai.InternalServerError) as raised:
            await answer(desk(model(server), agent=agent, failure_threshold=100), streamed=streamed)
        assert len(server.requests) == undaunted.report_of(raised.value).attempt_count == 4


@pytest.mark.parametrize(("model", "is_openai"), [(chat, False), (chat, True), (responses, False)])
async def test_a_stream_that_closes_early_is_asked_for_again_unseen(provider, monkeypatch, model, is_openai):
    monkeypatch.setattr(ChatCmplHelpers, "is_openai", lambda _: is_openai)
    server = provider(Answer("Never mind.", cut=1), DONE)
    assert await answer(desk(model(server), hold="everything"), streamed=True) == "All done."


@each_api
async def test_half_a_tool_call_is_never_run(provider, model):
    script = Script("charged")
    server = provider(Answer(tool="charge", args={"cents": 500}, cut=1), DONE)
    agent = desk(model(server), agent={"tools": [function_tool(script.function("charge"))]})
    assert (await answer(agent, streamed=True), script.runs) == ("All done.", 0)


@each_api
async def test_a_connection_that_breaks_after_the_answer_spoils_nothing(provider, model):
    server = provider(Answer("All done.", breaks=True))
    assert (await answer(desk(model(server)), streamed=True), len(server.requests)) == ("All done.", 1)


async def test_a_server_that_gives_no_finish_reason_can_be_excused(provider):
    model = chat(provider(Answer("All done.", cut=2)))
    with pytest.raises(ConnectionError, match="require_finish_reason=False"):
        await answer(desk(model), streamed=True)
    assert await answer(desk(model, require_finish_reason=False), streamed=True) == "All done."


@each_api
@whole_or_streamed
async def test_an_error_inside_a_200_is_classified_by_its_code(provider, model, streamed):
    first, retries = provider(Failed("server_error"), Failed("insufficient_quota", event="error")), []
    agent = desk(model(first), fallbacks=[chat(provider(DONE))], on_retry=retries.append)
    assert await answer(agent, streamed=streamed) == "All done."
    assert [retry.failure.kind for retry in retries] == ["server_error", "quota_exhausted"]


@whole_or_streamed
@pytest.mark.parametrize("body", [Raw("<html>Log in</html>", "text/html"), Raw("null"), Raw("{}")])
async def test_a_200_that_is_no_response_is_retried(provider, body, streamed):
    assert await answer(desk(responses(provider(body, DONE))), streamed=streamed) == "All done."


async def test_a_fallback_that_has_no_key_harms_only_its_own_attempt(provider, monkeypatch):
    monkeypatch.setenv("OPENAI_BASE_URL", "http://127.0.0.1:9")
    agent = desk(chat(provider(DONE, OUT_OF_CREDIT)), fallbacks=["gpt-5", chat(provider(Answer("From the last.")))])
    assert [await answer(agent, streamed=False) for _ in range(2)] == ["All done.", "From the last."]


async def test_a_fallback_is_not_sent_the_primary_s_cache_key(provider, monkeypatch):
    monkeypatch.setattr(ChatCmplHelpers, "is_openai", lambda _: True)
    servers, reports = [provider(OUT_OF_CREDIT), provider(DONE)], []
    prices = {"m": undaunted.Prices(1e6, 2e6)}
    await Runner.run(
        desk(chat(servers[0]), fallbacks=[chat(servers[1])], prices=prices, on_report=reports.append), "Go."
    )
    assert ["prompt_cache_key" in server.requests[0] for server in servers] == [True, False]
    assert reports[0].cost == 20


@pytest.mark.parametrize(
    ("tool", "requests"),
    [
        (WebSearchTool(), 2),
        (HostedMCPTool({"type": "mcp", "server_label": "a", "server_url": "http://127.0.0.1:9"}), 1),
    ],
)
async def test_a_request_with_a_hosted_tool_is_resent_only_if_that_just_reads(provider, tool, requests):
    server = provider(Error(500), DONE)
    await Runner.run(desk(responses(server), agent={"tools": [tool]}, on_failure=lambda _: "Sorry."), "Go.")
    assert len(server.requests) == requests


async def test_a_request_that_names_a_stored_response_stays_with_its_provider(provider):
    spare = provider(DONE)
    with pytest.raises(openai.RateLimitError):
        await Runner.run(
            desk(responses(provider(OUT_OF_CREDIT)), fallbacks=[chat(spare)]), "Go.", previous_response_id="r"
        )
    assert spare.requests == []


@each_api
async def test_another_api_takes_over_in_the_middle_of_a_run(provider, model):
    spare, tools = provider(DONE), [function_tool(Script("charged").function("charge"))]
    other = responses if model is chat else chat
    agent = desk(model(provider(CHARGE, OUT_OF_CREDIT)), fallbacks=[other(spare)], agent={"tools": tools})
    assert await answer(agent, streamed=False) == "All done."
    assert "charged" in str(spare.requests)


async def test_a_history_that_is_too_long_is_shortened_for_the_request_alone(provider):
    server, tools = provider(*[CHARGE] * 6, TOO_LONG, DONE), [function_tool(Script("word " * 200).function("charge"))]
    result = await Runner.run(desk(chat(server), compact=True, agent={"tools": tools}), "The task.")
    refused, sent = (request["messages"] for request in server.requests[-2:])
    assert len(result.to_input_list()) == 14
    assert (sent[0], sent[-2:]) == (refused[0], refused[-2:])
    assert len(sent) < len(refused)


async def test_a_result_with_no_call_is_mended_once_it_is_refused(provider):
    refusal = Error(400, "invalid_request_error", "No tool call found for function call output with call_id call_9.")
    server = provider(refusal, DONE)
    history = [
        {"type": "function_call_output", "call_id": "call_9", "output": "ok"},
        {"role": "user", "content": "Go."},
    ]
    await Runner.run(desk(responses(server)), history)
    assert ["function_call_output" in str(request["input"]) for request in server.requests] == [True, False]


@whole_or_streamed
async def test_on_failure_may_answer_for_the_model(provider, streamed):
    assert "quota" in await answer(desk(chat(provider(OUT_OF_CREDIT)), on_failure="continue"), streamed=streamed)


def shop(server, script, store, *, model=chat, tool=None, **options):
    tools = resilient_tools([function_tool(script.function("charge"), **tool or {})], store=store, **options)
    return Agent("shop", model=model(server), tools=tools)


@pytest.mark.parametrize("tie", ["session", "group"])
async def test_an_unknown_write_is_held_back_within_its_conversation_only(provider, store, tie):
    server, script = provider(CHARGE, *[CHARGE, DONE] * 3), Script(ConnectionResetError("secret"), "charged")
    agent, session = shop(server, script, store, single_request=["charge"]), SQLiteSession("chat")
    for text in ("Charge.", "Try again."):
        await Runner.run(
            agent, text, **{"session": session} if tie == "session" else {"run_config": RunConfig(group_id="a")}
        )
        assert all("outcome unknown" in text and "secret" not in text for text in told(server))
    session.close()
    assert script.runs == 1
    await Runner.run(agent, "Charge another customer.")
    assert told(server) == ["charged"]


def losing_shop(provider, store, **options):
    """An agent that charges once in each run, and loses the first reply."""
    script = Script(ConnectionResetError(), "charged")
    return script, shop(provider(*[CHARGE, DONE] * 2), script, store, single_request=["charge"], **options)


@pytest.mark.parametrize("way", ["subagent", "filtered handoff", "own words"])
async def test_a_session_s_next_run_is_held_back_though_it_never_sees_our_message(provider, store, way):
    script, agent = losing_shop(provider, store, on_failure=(lambda _: "Hard to say.") if way == "own words" else None)
    if way == "subagent":
        tools = resilient_tools([agent.as_tool("clerk", "Charges.")], store=store)
        agent = Agent("boss", model=chat(provider(*[ASK, DONE] * 2)), tools=tools)
    elif way == "filtered handoff":
        model = chat(provider(Answer(tool="transfer_to_shop")))
        agent = resilient_tools(Agent("triage", model=model, handoffs=[handoff(agent, input_filter=remove_all_tools)]))
    session = SQLiteSession("chat")
    for text in ("Charge.", "Try again."):
        await Runner.run(agent, text, session=session)
    session.close()
    assert script.runs == 1


async def test_a_subagent_that_is_not_wrapped_keeps_its_scope_from_task_to_task(provider, store):
    script, clerk = losing_shop(provider, store)
    await Runner.run(Agent("boss", model=chat(provider(ASK, ASK, DONE)), tools=[clerk.as_tool("clerk", "")]), "Go.")
    assert script.runs == 1


async def test_a_reference_that_another_tool_quotes_joins_no_conversation(provider, store):
    script, agent = losing_shop(provider, store)
    _, call, result, _ = (await Runner.run(agent, "Charge.")).to_input_list()
    assert "(Reference: run-" in result["output"]
    await Runner.run(agent, [call | {"name": "read_ticket", "call_id": "call_1"}, result | {"call_id": "call_1"}])
    assert script.runs == 2


def age(store, *, hours):
    """Makes each write that much older. Two copies of SQLite in one process would not see each other's locks."""
    earlier = f"json_extract(records, '$[0].changed') - {hours * 3_600_000}"
    update = f"UPDATE slots SET records = json_set(records, '$[0].changed', {earlier})"
    program = "import sqlite3, sys; sqlite3.connect(sys.argv[1], isolation_level=None).execute(sys.argv[2])"
    subprocess.run([sys.executable, "-c", program, store, update], check=True)


@pytest.mark.parametrize(("hold", "runs"), [(None, 1), ("1h", 2)])
async def test_a_slow_approval_outlasts_only_a_hold_that_was_chosen(provider, store, hold, runs):
    server, script = provider(CHARGE, CHARGE, DONE), Script(ConnectionResetError(), "charged")
    agent = shop(server, script, store, tool={"needs_approval": True}, single_request=["charge"], unknown_hold=hold)
    result = await Runner.run(agent, "Go.")
    while result.interruptions:
        if script.runs:
            age(store, hours=2)
        state = result.to_state()
        state.approve(result.interruptions[0])
        result = await Runner.run(agent, state)
    assert (script.runs, len(told(server))) == (runs, 2)


def test_a_handoff_back_to_the_unprotected_original_draws_a_warning():
    agent = Agent("desk")
    agent.handoffs.append(Agent("billing", handoffs=[agent]))
    with pytest.warns(UserWarning, match="leads back to the original of the agent `desk`"):
        resilient_tools(agent)


async def test_it_is_held_back_in_a_run_that_was_saved_and_resumed(provider, store):
    server, script = provider(CHARGE, CHARGE, DONE), Script(ConnectionResetError(), "charged")
    agent = shop(server, script, store, tool={"needs_approval": True}, single_request=["charge"])
    result = await Runner.run(agent, "Go.")
    while result.interruptions:
        state = await RunState.from_string(agent, result.to_state().to_string())
        state.approve(state.get_interruptions()[0])
        result = await Runner.run(agent, state)
    assert (script.runs, len(told(server))) == (1, 2)


async def test_a_state_that_is_resumed_twice_writes_once(provider, store):
    server, script = provider(CHARGE, DONE), Script("charged")
    agent = shop(server, script, store, tool={"needs_approval": True})
    saved = (await Runner.run(agent, "Go.")).to_state().to_json()
    for _ in range(2):
        state = await RunState.from_json(agent, saved)
        state.approve(state.get_interruptions()[0])
        await Runner.run(agent, state)
    assert (script.runs, told(server)) == (1, ["charged"])


def counted_charge(number):
    function = {"name": "charge", "arguments": '{"cents": 5}'}
    call = {"id": f"functions.charge_the_customer:{number}", "type": "function", "function": function}
    return Raw(json.dumps({"choices": [{"message": {"role": "assistant", "tool_calls": [call]}}]}))


async def test_a_run_with_counted_ids_keeps_its_scope_when_resumed_in_its_process(provider, store):
    server, script = provider(counted_charge(0), counted_charge(1), DONE), Script(ConnectionResetError(), "charged")
    agent = shop(server, script, store, tool={"needs_approval": True}, single_request=["charge"])
    result = await Runner.run(agent, "Go.")
    while result.interruptions:
        state = result.to_state()
        state.approve(result.interruptions[0])
        result = await Runner.run(agent, state)
    assert (script.runs, len(told(server))) == (1, 2)


async def test_a_subagent_s_tasks_whose_calls_have_the_same_counted_id_are_kept_apart(provider, store):
    script = Script("charged")
    tools = [shop(provider(*[counted_charge(0), DONE] * 2), script, store).as_tool("clerk", "Charges.")]
    await Runner.run(resilient_tools(Agent("boss", model=chat(provider(ASK, ASK, DONE)), tools=tools), store=store), "")
    assert script.runs == 2


async def test_runs_whose_calls_have_the_same_counted_id_are_kept_apart(provider, store):
    script = Script("charged")
    agent = shop(provider(*[counted_charge(0), DONE] * 2), script, store)
    for _ in range(2):
        await Runner.run(agent, "Go.", run_config=RunConfig(group_id="a"))
    assert script.runs == 2


@pytest.mark.parametrize("tool", [{"failure_error_function": None}, {"output_type": Receipt}])
async def test_an_unknown_outcome_reaches_the_model_whatever_the_tool_does_with_errors(provider, store, tool):
    server = provider(CHARGE, DONE)
    agent = shop(server, Script(ConnectionResetError()), store, model=responses, tool=tool, single_request=["charge"])
    await Runner.run(agent, "Go.")
    assert "outcome unknown" in server.requests[-1]["input"][-1]["output"]


async def test_a_write_that_passes_its_own_timeout_is_unknown_and_its_late_result_goes_to_the_repeat(provider, store):
    runs, may_finish, loop = [], asyncio.Event(), asyncio.get_running_loop()

    @function_tool(timeout=0.5)
    async def charge(cents: int):
        runs.append(cents)
        await may_finish.wait()
        return "charged"

    def repeat(request):
        loop.call_soon_threadsafe(may_finish.set)
        return CHARGE if "charged" not in str(request) else DONE

    server = provider(CHARGE, repeat)
    await Runner.run(Agent("shop", model=chat(server), tools=resilient_tools([charge], store=store)), "Go.")
    assert (runs, told(server)[-1]) == ([5], "charged")
    assert "outcome unknown" in told(server)[0]


async def test_a_safe_tool_s_last_error_goes_to_its_own_handler_or_is_raised(provider, store):
    server, script = provider(CHARGE, DONE, CHARGE), Script(ConnectionResetError())
    options = {"safe": ["charge"], "failure_threshold": 100, **QUICK}
    await Runner.run(shop(server, script, store, tool={"failure_error_function": lambda *_: "Mine."}, **options), "Go.")
    assert (script.runs, told(server)) == (4, ["Mine."])
    with pytest.raises(UserError):
        await Runner.run(shop(server, script, store, on_failure="error", **options), "Go.")


@pytest.mark.parametrize(
    "result",
    [
        {"id": 7},
        Receipt(cents=5),
        [ToolOutputText(text="ok")],
        undaunted.ToolCallError("charge", "no", retryable=False),
    ],
)
async def test_a_stored_result_tells_the_model_what_the_first_did(provider, store, result):
    server, script = provider(CHARGE, DONE, CHARGE, DONE), Script(result)
    for _ in range(2):
        await Runner.run(shop(server, script, store, model=responses, **KEYED), "Go.")
    first, second = (request["input"][-1]["output"] for request in server.requests[1::2])
    assert (script.runs, second) == (1, first)


async def test_a_write_whose_mcp_server_dies_is_unknown(provider, store, tmp_path):
    server = provider(*[Answer(tool="charge", args={"cents": 13})] * 2, DONE)
    async with kiosk(tmp_path / "charges") as kiosk_server:
        agent = Agent("shop", model=chat(server), mcp_servers=[kiosk_server])
        kiosk_server.cache_tools_list = True
        await Runner.run(resilient_tools(agent, store=store, single_request=["charge"]), "Go.")
    assert ["outcome unknown" in text for text in told(server)] == [True, True]
    assert (tmp_path / "charges").read_text() == "13\n"


@pytest.mark.parametrize(
    ("make", "words"),
    [
        (lambda: ResilientModel("m", fallback=["n"]), "did you mean `fallbacks`"),
        (lambda: ResilientModel("m", max_retrys=3), "max_retries"),
        (lambda: ResilientModel("m", compact="yes"), "`compact` must be"),
        (lambda: ResilientModel(None), "expected an Agents SDK model"),
        (lambda: resilient_tools([], save=["a"]), "did you mean `safe`"),
        (lambda: resilient_tools([print]), "@function_tool"),
        (lambda: resilient_tools(function_tool(Script().function("a"))), "must be a list"),
        (lambda: shop(None, Script(), None, verify={"chrage": bool}), "did you mean `charge`"),
        (
            lambda: resilient_tools([], fallbacks={"a": [function_tool(Script().function("b"), needs_approval=True)]}),
            "approval",
        ),
    ],
)
def test_a_mistake_in_the_options_is_refused_at_once(make, words):
    with pytest.raises((TypeError, ValueError), match=words):
        make()


async def test_a_tool_that_is_already_wrapped_keeps_its_own_options(provider, store):
    server, script = provider(CHARGE, DONE), Script(ConnectionResetError(), "charged")
    await Runner.run(resilient_tools(shop(server, script, store, safe=["charge"], **QUICK), store=store), "Go.")
    assert told(server) == ["charged"]
