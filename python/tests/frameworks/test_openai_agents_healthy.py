"""A healthy Agents SDK agent sends, shows and records the same, wrapped or not."""

import asyncio
import copy
import threading
from functools import partial

import pytest
from agents import (
    Agent,
    FunctionTool,
    GuardrailFunctionOutput,
    InputGuardrailTripwireTriggered,
    Model,
    ModelBehaviorError,
    ModelSettings,
    OpenAIChatCompletionsModel,
    RunConfig,
    RunContextWrapper,
    Runner,
    RunState,
    SQLiteSession,
    ToolExecutionConfig,
    ToolGuardrailFunctionOutput,
    ToolOutputText,
    UserError,
    WebSearchTool,
    function_tool,
    input_guardrail,
    tool_input_guardrail,
)
from comparing import Trial, calls, compare, told
from faulty_provider import Answer
from openai_agents_models import answer, chat, kiosk, responses
from pydantic import BaseModel
from undaunted.openai_agents import ResilientModel, resilient_tools

DONE = Answer("All done.")
CHARGE = Answer(tool="charge", args={"cents": 5})


class Receipt(BaseModel):
    cents: int


class AgentsTrial(Trial):
    def agent(self, *replies, model=chat, name="desk", model_options=None, tool_options=None, **options):
        self.servers.append(server := self.provider(*replies))
        if not self.is_wrapped:
            return Agent(name, model=model(server), **options)
        wrapped = ResilientModel(model(server), fallbacks=[chat(server)], **model_options or {})
        return resilient_tools(Agent(name, model=wrapped, **options), store=self.store, **tool_options or {})


@pytest.fixture
def same(provider, store):
    return partial(compare, AgentsTrial, provider, store)


def record(result):
    return result.final_output, result.to_input_list(), result.raw_responses, result.context_wrapper.usage


@function_tool
def charge(cents: int) -> Receipt:
    """Charges."""
    return Receipt(cents=cents)


@input_guardrail(run_in_parallel=False)
def forbid(*_):
    return GuardrailFunctionOutput(None, tripwire_triggered=True)


@pytest.mark.parametrize("model", [chat, responses])
async def test_a_session_of_two_runs(same, model):
    async def scenario(trial):
        session = SQLiteSession("chat")
        agent = trial.agent(CHARGE, DONE, CHARGE, DONE, model=model, tools=[charge], instructions="Be brief.")
        results = [record(await Runner.run(agent, text, session=session)) for text in ("One.", "Again.")]
        items = await session.get_items()
        session.close()
        return results, items

    assert len((await same(scenario))[1]) == 8


@pytest.mark.parametrize("hold", ["opening", "tool-calls", "everything"])
@pytest.mark.parametrize("model", [chat, responses])
async def test_the_events_of_a_stream(same, model, hold):
    async def scenario(trial):
        agent = trial.agent(CHARGE, DONE, model=model, tools=[charge], model_options={"hold": hold})
        run = Runner.run_streamed(agent, "Go.")
        events = [getattr(event, "data", None) or getattr(event, "name", None) async for event in run.stream_events()]
        return record(run), events

    assert (await same(scenario))[0][0] == "All done."


async def test_a_stream_that_reaches_its_token_limit(same):
    async def scenario(trial):
        run, events = (
            Runner.run_streamed(trial.agent(Answer("All", finish="max_output_tokens"), model=responses), "Go."),
            [],
        )
        with pytest.raises(ModelBehaviorError) as raised:
            async for event in run.stream_events():
                events.append(getattr(event, "data", None))
        return events, str(raised.value)

    assert (await same(scenario))[0][-1].type == "response.incomplete"


@pytest.mark.parametrize("settings", [{}, {"model_settings": ModelSettings(temperature=0)}])
async def test_a_model_s_name_keeps_its_defaults_and_its_prompt_cache_key(same, monkeypatch, settings):
    monkeypatch.setenv("OPENAI_API_KEY", "dummy")
    monkeypatch.setattr("agents.models.openai_responses.is_official_openai_client", lambda _: True)

    async def scenario(trial):
        def named(server):
            monkeypatch.setenv("OPENAI_BASE_URL", server.url)
            return "gpt-5"

        await Runner.run(trial.agent(DONE, model=named, **settings), "Go.")
        return trial.servers[0].requests[0]

    request = await same(scenario)
    assert "prompt_cache_key" in request
    assert ("reasoning" in request) == (not settings)


async def test_structured_output_hosted_tools_and_a_stored_response(same):
    async def scenario(trial):
        agent = trial.agent(Answer('{"cents": 5}'), model=responses, output_type=Receipt, tools=[WebSearchTool()])
        return record(await Runner.run(agent, "Go.", previous_response_id="resp_1"))

    assert (await same(scenario))[0] == Receipt(cents=5)


async def test_the_runner_sees_the_classes_that_it_looks_for(same):
    async def scenario(trial):
        agent = trial.agent(DONE, tools=[charge]).clone()
        model, tool = copy.copy(agent.model), copy.copy(agent.tools[0])
        assert isinstance(model, ResilientModel) == trial.is_wrapped
        return isinstance(model, OpenAIChatCompletionsModel), model.model, tool.__wrapped__.__name__

    assert await same(scenario) == (True, "m", "charge")


async def test_parallel_calls_of_a_sync_tool_overlap(same):
    async def scenario(trial):
        both = threading.Barrier(2, timeout=60)

        @function_tool
        def charge(cents: int):
            both.wait()
            return cents

        twice = calls(("charge", {"cents": 5}), ("charge", {"cents": 5}))
        await Runner.run(trial.agent(twice, DONE, tools=[charge]), "Go.")
        return told(trial.servers[0])

    assert await same(scenario) == ["5", "5"]


async def test_calls_that_are_limited_to_one_at_a_time_do_not(same):
    async def scenario(trial):
        balance = [100]

        @function_tool
        async def withdraw(cents: int):
            is_covered = balance[0] >= cents
            await asyncio.sleep(0.01)
            balance[0] -= cents * is_covered

        twice = calls(("withdraw", {"cents": 70}), ("withdraw", {"cents": 80}))
        config = RunConfig(tool_execution=ToolExecutionConfig(max_function_tool_concurrency=1))
        await Runner.run(trial.agent(twice, DONE, tools=[withdraw]), "Go.", run_config=config)
        return balance

    assert await same(scenario) == [30]


@pytest.mark.parametrize(
    "handler", [{}, {"failure_error_function": None}, {"failure_error_function": lambda _, e: repr(e)}]
)
@pytest.mark.parametrize(("safe", "cents"), [(["charge"], 5), ([], "five")], ids=["it raises", "bad arguments"])
async def test_a_tool_s_own_error_goes_to_its_own_handler(same, handler, safe, cents):
    async def scenario(trial):
        @function_tool(**handler)
        def charge(cents: int):
            raise KeyError("no such card")

        call = Answer(tool="charge", args={"cents": cents})
        agent = trial.agent(call, call, DONE, tools=[charge], tool_options={"safe": safe})
        config = RunConfig(tool_error_formatter=lambda details: f"Formatted {type(details.error).__name__}.")
        try:
            return (await Runner.run(agent, "Go.", run_config=config)).final_output
        except (UserError, ModelBehaviorError) as error:
            return error

    assert ((await same(scenario)) == "All done.") == (None not in handler.values())


async def test_tools_of_other_makes(same):
    async def scenario(trial):
        async def by_hand(context: RunContextWrapper, arguments: str):
            return f"{type(context).__name__} {context.context} {arguments}"

        @function_tool
        def rich(context: RunContextWrapper):
            return [ToolOutputText(text=context.context)]

        @function_tool(output_type=Receipt)
        def typed():
            return Receipt(cents=1)

        @function_tool(timeout=0.01)
        async def slow():
            await asyncio.Event().wait()

        @tool_input_guardrail
        def refuse(_):
            return ToolGuardrailFunctionOutput.reject_content("Not allowed.")

        @function_tool(tool_input_guardrails=[refuse])
        def guarded():
            return "ran"

        tools = [FunctionTool("by_hand", "", {"type": "object", "properties": {}}, by_hand), rich, typed, slow, guarded]
        replies = [Answer(tool=tool.name) for tool in tools]
        agent = trial.agent(*replies, DONE, model=responses, tools=tools, tool_options={"safe": ["slow"]})
        return record(await Runner.run(agent, "Go.", context="shop"))

    assert (await same(scenario))[0] == "All done."


async def test_a_handoff_and_a_tripwire(same):
    async def scenario(trial):
        billing = trial.agent(CHARGE, DONE, name="billing", tools=[charge])
        desk = trial.agent(Answer(tool="transfer_to_billing"), handoffs=[billing])
        result = await Runner.run(desk, "Go.")
        with pytest.raises(InputGuardrailTripwireTriggered):
            await Runner.run(desk.clone(input_guardrails=[forbid]), "Go.")
        return result.last_agent.name, record(result)

    assert (await same(scenario))[0] == "billing"


@pytest.mark.parametrize("streamed", [False, True])
@pytest.mark.parametrize("model", [chat, responses])
async def test_a_model_with_nothing_to_say_after_its_tools(same, model, streamed):
    async def scenario(trial):
        return await answer(trial.agent(CHARGE, Answer(""), model=model, tools=[charge]), streamed=streamed)

    assert await same(scenario) == ""


@pytest.mark.parametrize("streamed", [False, True])
async def test_a_model_of_one_s_own_gets_its_arguments_as_the_runner_passes_them(same, streamed):
    class Relaying(Model):
        def __init__(self, server):
            self.inner = chat(server)

        async def get_response(self, **keywords):
            return await self.inner.get_response(**keywords)

        def stream_response(self, instructions, items, *rest, **keywords):
            return self.inner.stream_response(instructions, items, *rest, **keywords)

    async def scenario(trial):
        return await answer(trial.agent(CHARGE, DONE, model=Relaying, tools=[charge]), streamed=streamed)

    assert await same(scenario) == "All done."


async def test_a_subagent_s_tripwire(same):
    async def scenario(trial):
        clerk = trial.agent(DONE, name="clerk", input_guardrails=[forbid]).as_tool("ask", "Asks.")
        return record(
            await Runner.run(trial.agent(Answer(tool="ask", args={"input": "Hi."}), DONE, tools=[clerk]), "Go.")
        )

    assert (await same(scenario))[0] == "All done."


@pytest.mark.parametrize("is_nested", [False, True], ids=["own", "subagent's"])
async def test_a_keyed_write_that_is_denied_and_then_approved(same, is_nested):
    async def scenario(trial):
        charges = []

        @function_tool(needs_approval=True)
        def charge(cents: int):
            charges.append(cents)

        keyed = {"key": {"charge": lambda _: "order-1"}, "scope": "shop"}
        agent = trial.agent(CHARGE, CHARGE, DONE, name="clerk", tools=[charge], tool_options=keyed)
        if is_nested:
            agent = trial.agent(Answer(tool="ask", args={"input": "Hi."}), DONE, tools=[agent.as_tool("ask", "Asks.")])
        result = await Runner.run(agent, "Go.")
        for decide in (RunState.reject, RunState.approve):
            state = await RunState.from_json(agent, result.to_state().to_json())
            decide(state, state.get_interruptions()[0])
            result = await Runner.run(agent, state)
        return charges, record(result)

    assert (await same(scenario))[0] == [5]


async def test_a_rule_for_approval_is_not_fooled_by_arguments_that_validation_changes(same):
    async def scenario(trial):
        async def is_large(_context, arguments, _call_id):
            return isinstance(arguments["cents"], int) and arguments["cents"] > 100

        @function_tool(needs_approval=is_large)
        def charge(cents: int):
            return "charged"

        agent = trial.agent(CHARGE, Answer(tool="charge", args={"cents": "5000"}), DONE, tools=[charge])
        return [item.arguments for item in (await Runner.run(agent, "Go.")).interruptions]

    assert await same(scenario) == ['{"cents": "5000"}']


@pytest.mark.slow
async def test_an_mcp_server_s_tools(same, tmp_path):
    async with kiosk(tmp_path / "charges") as server:

        async def scenario(trial):
            replies = [Answer(tool="stock", args={"item": item}) for item in ("tea", "unicorn")]
            agent = trial.agent(*replies, Answer(tool="charge"), CHARGE, DONE, mcp_servers=[server])
            return record(await Runner.run(agent, "Go."))

        assert "charged 5" in str(await same(scenario))
