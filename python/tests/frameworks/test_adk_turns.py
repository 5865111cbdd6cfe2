"""What becomes of the order of ADK's tool calls, and of its callbacks, when a tool fails."""

import asyncio
import threading

import pytest
import undaunted
from adk_parity import Build, call
from google.adk import Workflow
from google.adk.agents import LlmAgent
from google.adk.events import RequestInput
from google.adk.plugins import BasePlugin
from google.adk.tools import FunctionTool
from google.adk.tools.base_toolset import BaseToolset
from google.adk.workflow import node
from scripted_tool import Script
from undaunted import OutcomeUnknown
from undaunted.adk import resilient_tools

pytestmark = pytest.mark.filterwarnings("ignore:.*was not retried")


@pytest.fixture
def build(store):
    return lambda **options: Build({"store": store, "initial_delay": 0, **options})


@pytest.mark.parametrize("safe", [[], ["hang"]])
async def test_a_sync_call_that_times_out_passes_its_turn_on(build, safe):
    release = threading.Event()

    def hang():
        """Hangs."""
        release.wait()

    each, quick = build(safe=safe, timeout=0.2, max_retries=0), build(timeout=120)
    agent = each.agent([hang], [call("hang"), call("quick", cents=1)])
    agent.tools += quick.tools(Script("ok").function("quick"))
    await each.run(agent)
    release.set()
    assert ("error" in each.results()[0], each.results()[1]) == (True, {"result": "ok"})


@pytest.mark.parametrize("safe", [[], ["*"]])
async def test_a_timeout_starts_when_another_sessions_sync_call_has_ended(build, safe):
    loop, started, waited, release = asyncio.get_running_loop(), asyncio.Event(), threading.Event(), threading.Event()
    order = []

    def slow():
        """Keeps the turn."""
        loop.call_soon_threadsafe(started.set)
        waited.wait()
        order.append("slow")

    def hang():
        """Hangs."""
        order.append("hang")
        release.wait()

    def let_its_timeout_pass(**_):
        loop.call_later(1.5, waited.set)

    first, second = build(timeout=120), build(safe=safe, timeout=1, max_retries=0)
    running = asyncio.create_task(first.run(first.agent([slow], call("slow"))))
    await started.wait()
    await second.run(second.agent([hang], call("hang"), before_tool_callback=let_its_timeout_pass))
    await running
    release.set()
    assert (order[0], waited.is_set(), "error" in second.results()[0]) == ("slow", True, True)


async def test_a_call_in_backoff_does_not_hold_up_the_next(build):
    done = asyncio.Event()

    async def second():
        """Answers."""
        done.set()

    async def wait_for_it(_):
        await done.wait()

    each = build(safe=["*"], on_retry=wait_for_it)
    first = Script(ConnectionResetError(), "ok").function("first")
    await each.run(each.agent([first, second], [call("first", cents=1), call("second")]))
    assert each.results()[0] == {"result": "ok"}


@pytest.mark.parametrize(("safe", "kind"), [(["charge"], ConnectionResetError), ([], OutcomeUnknown)])
async def test_error_callbacks_hear_of_a_transient_failure_once_retries_are_spent(build, safe, kind):
    heard, each = [], build(safe=safe, max_retries=2)

    class Plugin(BasePlugin):
        async def on_tool_error_callback(self, *, tool, tool_args, error, **_):
            heard.append((tool.name, tool_args, type(error)))

    async def named_otherwise(a, b, c, d):
        return {"handled": type(d).__name__}

    charge, callbacks = Script(ConnectionResetError()).function("charge"), [named_otherwise, pytest.fail]
    agent = each.agent([charge], call("charge", cents=5), on_tool_error_callback=callbacks)
    await (await each.start(agent, plugins=[Plugin("plugin")])).say()
    assert (heard, each.results()) == ([("charge", {"cents": 5}, kind)], [{"handled": kind.__name__}])


async def test_the_model_is_told_if_no_callback_answers_and_none_hears_of_a_refused_repeat(build):
    heard, each, charge = [], build(), Script(TimeoutError())
    turns = call("charge", cents=5), call("charge", cents=5)
    await each.run(each.agent([charge.function("charge")], *turns, on_tool_error_callback=lambda **_: heard.append(1)))
    assert (heard, charge.runs) == ([1], 1)
    assert ["outcome unknown" in result["error"] for result in each.results()] == [True, True]


async def test_a_plugin_can_answer_for_a_workflows_tool_node(build):
    class Plugin(BasePlugin):
        async def on_tool_error_callback(self, **_):
            return {"handled": True}

    each = build(safe=["*"], max_retries=0)
    flow = Workflow(name="flow", edges=[("START", *each.tools(Script(TimeoutError()).function("look")))])
    await (await each.start(flow, plugins=[Plugin("plugin")])).say('{"cents": 5}')
    assert each.events[-1].output == {"handled": True}


@pytest.mark.parametrize("is_workflow", [False, True])
@pytest.mark.parametrize(("safe", "runs", "told"), [(["charge"], 2, "ok"), ([], 1, "outcome unknown")])
async def test_a_node_is_retried_only_if_it_is_safe(build, is_workflow, safe, runs, told):
    script, each = Script(ConnectionResetError(), "ok"), build(safe=safe)

    def step(node_input: int):
        return script()

    tool = Workflow(name="charge", edges=[("START", step)]) if is_workflow else node(script.function("charge"))
    turns = [call("charge", **{"request" if is_workflow else "cents": 5}) for _ in range(1 if safe else 2)]
    await each.run(each.agent([tool], *turns))
    assert (script.runs, told in str(each.results()[-1])) == (runs, True)


async def test_a_retried_node_keeps_the_answer_that_it_was_given(build):
    script, each = Script(ConnectionResetError(), "ok"), build(safe=["*"])

    @node(rerun_on_resume=True)
    def look(ctx):
        """Asks first."""
        return script() if ctx.resume_inputs else RequestInput(interrupt_id="ok", message="Sure?")

    await each.run(each.agent([look], call("look")))
    await each.answer({"result": "yes"})
    assert (script.runs, each.results()[-1]) == (2, {"result": "ok"})


def test_an_agent_is_no_tool():
    with pytest.raises(ValueError, match="cannot be used directly as a tool"):
        resilient_tools([LlmAgent(name="clerk")])


async def test_a_tool_that_its_toolset_registers_is_protected(build, store):
    class Registering(BaseToolset):
        async def get_tools(self, readonly_context=None):
            return []

        async def process_llm_request(self, *, tool_context, llm_request):
            llm_request.append_tools([FunctionTool(Script(TimeoutError()).function("click"))])

    each = build()
    await each.run(each.agent([Registering()], call("click", cents=1)))
    assert len(undaunted.pending(store=store)) == 1


async def test_each_attempt_gets_the_arguments_afresh_and_a_live_object_as_it_is(build):
    lock, seen, each = threading.Lock(), [], build(safe=["*"])

    def use(items: list):
        """Spoils its argument."""
        seen.append(items.pop())
        return Script(ConnectionResetError())() if len(seen) == 1 else "ok"

    def add_the_lock(args, **_):
        args["items"].append(lock)

    await each.run(each.agent([use], call("use", items=[]), before_tool_callback=add_the_lock))
    assert seen == [lock, lock]
