"""A healthy Pydantic AI agent sends, shows and records the same, wrapped or not."""

import asyncio
import threading
from functools import partial

import pytest
from comparing import Trial, calls, compare
from faulty_provider import Answer
from pydantic import BaseModel
from pydantic_ai import (
    Agent,
    ApprovalRequired,
    CallDeferred,
    DeferredToolRequests,
    DeferredToolResults,
    FunctionToolset,
    ModelMessagesTypeAdapter,
    ModelRetry,
    NativeOutput,
    RunContext,
    Tool,
    ToolFailed,
    ToolReturn,
    UsageLimits,
)
from pydantic_ai.models.concurrency import ConcurrencyLimitedModel
from pydantic_ai.models.test import TestModel as MadeUpModel
from pydantic_ai_agents import CLAUDE, GEMINI, chat, kiosk, responses
from undaunted.pydantic_ai import ResilientModel, ResilientTools

DONE = Answer("All done.")
CHARGE = Answer(tool="charge", args={"cents": 5})


class Receipt(BaseModel):
    cents: int


class PydanticTrial(Trial):
    def agent(self, *replies, model=chat, model_options=None, tool_options=None, **options):
        self.servers.append(server := self.provider(*replies))
        if not self.is_wrapped:
            return Agent(model(server), **options)
        wrapped = ResilientModel(model(server), fallbacks=[chat(server)], **model_options or {})
        return Agent(wrapped, capabilities=[ResilientTools(store=self.store, **tool_options or {})], **options)


@pytest.fixture
def same(provider, store):
    return partial(compare, PydanticTrial, provider, store)


def charge(cents: int) -> Receipt:
    """Charges."""
    return Receipt(cents=cents)


@pytest.mark.parametrize("model", [chat, responses, CLAUDE, GEMINI])
async def test_a_conversation_of_two_runs(same, model):
    async def scenario(trial):
        agent = trial.agent(CHARGE, DONE, CHARGE, DONE, model=model, tools=[charge], instructions="Be brief.")
        first = await agent.run("One.")
        second = await agent.run("Again.", message_history=first.all_messages())
        return second.output, second.all_messages(), second.usage

    assert (await same(scenario))[0] == "All done."


@pytest.mark.parametrize("hold", ["opening", "tool-calls", "everything"])
@pytest.mark.parametrize("model", [chat, responses, CLAUDE])
async def test_the_events_of_a_stream(same, model, hold):
    async def scenario(trial):
        agent = trial.agent(CHARGE, DONE, model=model, tools=[charge], model_options={"hold": hold})
        async with agent.run_stream_events("Go.") as stream:
            *events, end = [event async for event in stream]
        return events, end.result.all_messages()

    assert (await same(scenario))[1][-1].text == "All done."


@pytest.mark.parametrize("hold", ["tool-calls", "everything"])
@pytest.mark.parametrize("model", [chat, GEMINI, lambda server: ConcurrencyLimitedModel(chat(server), 1)])
async def test_streamed_text(same, model, hold):
    async def scenario(trial):
        async with trial.agent(DONE, model=model, model_options={"hold": hold}).run_stream("Go.") as run:
            texts = [text async for text in run.stream_text(debounce_by=0.001)]
        return texts[-1], run.all_messages()

    assert (await same(scenario))[0] == "All done."


@pytest.mark.parametrize("leaves_by", ["cancel", "break"])
async def test_a_stream_that_the_caller_leaves(same, leaves_by):
    async def scenario(trial):
        async with trial.agent(Answer("All done.", cut=1, stall=True)).run_stream("Go.") as run:
            async for _ in run.stream_text(debounce_by=None):
                if leaves_by == "break":
                    break
                await run.cancel()
        return run.response

    assert (await same(scenario)).text == "All"


@pytest.mark.parametrize(
    ("output_type", "reply"),
    [(Receipt, Answer(tool="final_result", args={"cents": 5})), (NativeOutput(Receipt), Answer('{"cents": 5}'))],
)
async def test_structured_output(same, output_type, reply):
    async def scenario(trial):
        agent = trial.agent(reply, output_type=output_type)
        async with agent.run_stream("Go.") as run:
            parts = [part async for part in run.stream_output(debounce_by=None)]
        return parts, (await agent.run("Go.")).output

    assert (await same(scenario))[1] == Receipt(cents=5)


async def test_parallel_calls_of_a_sync_tool_overlap(same):
    async def scenario(trial):
        both = threading.Barrier(2, timeout=60)

        def charge(cents: int):
            both.wait()
            return cents

        agent = trial.agent(calls(("charge", {"cents": 5}), ("charge", {"cents": 5})), DONE, tools=[charge])
        return (await agent.run("Go.")).all_messages()

    assert [part.content for part in (await same(scenario))[2].parts] == [5, 5]


async def test_calls_of_a_sequential_tool_do_not(same):
    async def scenario(trial):
        balance = [100]

        async def withdraw(cents: int):
            is_covered = balance[0] >= cents
            await asyncio.sleep(0.01)
            balance[0] -= cents * is_covered

        twice = calls(("withdraw", {"cents": 70}), ("withdraw", {"cents": 80}))
        await trial.agent(twice, DONE, tools=[Tool(withdraw, sequential=True)]).run("Go.")
        return balance

    assert await same(scenario) == [30]


@pytest.mark.parametrize("safe", [[], ["charge"]])
@pytest.mark.parametrize(
    "ending",
    [ModelRetry("Try 6."), ToolFailed("No."), KeyError("bug"), CallDeferred({"job": 1}), ToolReturn(1, content="See.")],
    ids=lambda ending: type(ending).__name__,
)
async def test_each_way_in_which_a_tool_can_end(same, ending, safe):
    async def scenario(trial):
        runs = []

        def charge(ctx: RunContext[str], cents: int):
            runs.append((ctx.deps, ctx.retry, cents))
            if isinstance(ending, Exception):
                raise ending
            return ending

        options = {"tools": [charge], "output_type": [str, DeferredToolRequests], "tool_options": {"safe": safe}}
        try:
            result = await trial.agent(CHARGE, CHARGE, DONE, retries=2, **options).run("Go.", deps="shop")
        except KeyError as error:
            return runs, error
        return runs, result.output, result.all_messages()

    assert (await same(scenario))[0][0] == ("shop", 0, 5)


@pytest.mark.parametrize("asked_by", ["the tool", "its declaration"])
async def test_a_keyed_write_that_is_denied_and_then_approved(same, asked_by, caplog):
    async def scenario(trial):
        charges, reports = [], []

        def charge(ctx: RunContext, cents: int):
            if not ctx.tool_call_approved:
                raise ApprovalRequired
            charges.append(cents)

        tools = [Tool(charge, requires_approval=asked_by == "its declaration")]
        keyed = {"key": {"charge": lambda _: "order-1"}, "scope": "shop", "on_report": reports.append}
        agent = trial.agent(
            CHARGE, CHARGE, DONE, tools=tools, output_type=[str, DeferredToolRequests], tool_options=keyed
        )
        result = await agent.run("Go.")
        for is_approved in (False, True):
            history = ModelMessagesTypeAdapter.validate_json(result.all_messages_json())
            answers = DeferredToolResults(approvals={result.output.approvals[0].tool_call_id: is_approved})
            result = await agent.run(message_history=history, deferred_tool_results=answers)
        assert len(reports) == trial.is_wrapped
        return charges, result.all_messages()

    assert (await same(scenario))[0] == [5]
    assert caplog.messages == []


async def test_toolsets_a_subagent_and_limits(same):
    async def scenario(trial):
        clerk = trial.agent(CHARGE, DONE, tools=[charge])

        async def delegate(ctx: RunContext, task: str):
            return (await clerk.run(task, usage=ctx.usage)).output

        toolset = FunctionToolset([delegate], instructions="Delegate.").prefixed("desk")
        agent = trial.agent(Answer(tool="desk_delegate", args={"task": "Charge."}), DONE, toolsets=[toolset])
        async with agent:
            result = await agent.run("Go.", usage_limits=UsageLimits(tool_calls_limit=2))
        return result.usage, result.all_messages()

    assert (await same(scenario))[0].requests == 4


@pytest.mark.parametrize("streamed", [False, True])
@pytest.mark.parametrize(
    ("output_type", "replies", "output"),
    [
        (str | None, [Answer("")], None),
        ([Receipt, str, None], [Answer("")], None),
        (str, [CHARGE, Answer(""), DONE], "All done."),
    ],
)
async def test_a_model_that_may_have_nothing_to_say(same, output_type, replies, output, streamed):
    async def listen(_, events):
        async for _ in events:
            pass

    async def scenario(trial):
        agent = trial.agent(*replies, tools=[charge], output_type=output_type)
        result = await agent.run("Go.", event_stream_handler=listen if streamed else None)
        return result.output, result.usage

    assert (await same(scenario))[0] == output


@pytest.mark.slow
async def test_an_mcp_server_s_tools(same, tmp_path):
    async def scenario(trial):
        stock = [Answer(tool="stock", args={"item": item}) for item in ("unicorn", "tea")]
        agent = trial.agent(*stock, CHARGE, CHARGE, DONE, toolsets=[kiosk(tmp_path / "charges")])
        return (await agent.run("Go.")).all_messages()

    await same(scenario)
    assert (tmp_path / "charges").read_text() == "5\n" * 4


async def test_a_model_that_is_not_hosted(same):
    async def scenario(trial):
        async with trial.agent(DONE, model=lambda _: MadeUpModel(), tools=[charge]).run_stream("Go.") as run:
            return await run.get_output(), run.all_messages()

    assert "cents" in (await same(scenario))[0]
