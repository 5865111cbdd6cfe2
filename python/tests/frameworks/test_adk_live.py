"""`run_live` around a real runner, whose model's connections follow a script."""

import asyncio
from contextlib import asynccontextmanager

import pytest
from adk_agents import Chat
from google.adk.agents import LiveRequestQueue
from google.adk.models import BaseLlm, LlmResponse
from google.adk.models.base_llm_connection import BaseLlmConnection
from google.genai import errors, types
from undaunted.adk import ResilientLlm, _live, resilient_tools, run_live
from websockets.exceptions import ConnectionClosedError

pytestmark = pytest.mark.usefixtures("no_waiting")

HANDLE = LlmResponse(live_session_resumption_update=types.LiveServerSessionResumptionUpdate(new_handle="h1"))


def closed(code):
    return errors.APIError(code, {"message": "closed"})


def says(text):
    return LlmResponse(content=types.ModelContent(text))


def fails(code):
    return LlmResponse(error_code=code)


class Connection(BaseLlmConnection):
    def __init__(self, steps):
        self.steps = iter(steps)

    async def receive(self):
        for step in self.steps:
            if isinstance(step, Exception):
                raise step
            yield step

    async def send_history(self, *args):
        pass

    send_content = send_realtime = close = send_history


class Live(BaseLlm):
    """Each script is one connection, or the error of opening it. The last repeats for ever."""

    model: str = "live"
    scripts: list
    handles: list = []  # noqa: RUF012

    async def generate_content_async(self, llm_request, stream=False):
        raise NotImplementedError

    @asynccontextmanager
    async def connect(self, llm_request):
        resumption = llm_request.live_connect_config.session_resumption
        self.handles.append(resumption and resumption.handle)
        script = self.scripts[min(len(self.handles), len(self.scripts)) - 1]
        if isinstance(script, Exception):
            raise script
        yield Connection(script)


async def heard(model, queue=None, **options):
    """Each event's text or error code."""
    chat = Chat(model)
    events = run_live(chat.runner, **await chat.start(), live_request_queue=queue or LiveRequestQueue(), **options)
    return [
        event.error_code or event.content.parts[0].text async for event in events if event.error_code or event.content
    ]


@pytest.mark.parametrize("code", ["SAFETY", "PROHIBITED_CONTENT", "BLOCKLIST", "MAX_TOKENS", "CANCELLED"])
async def test_a_terminal_code_is_the_last_event(code):
    model = Live(scripts=[[says("a"), fails(code), says("b")]])
    assert (await heard(model), len(model.handles)) == (["a", code], 1)


@pytest.mark.parametrize("code", ["RESOURCE_EXHAUSTED", "UNAVAILABLE", "DEADLINE_EXCEEDED"])
async def test_a_transient_code_backs_off_and_goes_on_whether_or_not_the_connection_does(code):
    model, retries = Live(scripts=[[says("a"), fails(code), says("b"), fails(code)], [says("c")]]), []
    assert await heard(model, initial_delay=10, jitter="none", on_retry=retries.append) == ["a", "b", "c"]
    assert [retry.wait for retry in retries] == pytest.approx([10, 20], abs=2)
    assert len(model.handles) == 2


async def test_a_transient_code_that_persists_ends_the_run_at_the_limit():
    model = Live(scripts=[[fails("UNAVAILABLE")]])
    assert (await heard(model, max_retries=3), len(model.handles)) == (["UNAVAILABLE"], 4)


async def test_an_unknown_code_is_logged_and_passed_on(caplog):
    assert await heard(Live(scripts=[[fails("NOVEL"), says("a")]])) == ["NOVEL", "a"]
    assert "unknown error code 'NOVEL'" in caplog.text


@pytest.mark.parametrize(
    "drop", [closed(1000), closed(1006), closed(1011), ConnectionClosedError(None, None)], ids=repr
)
async def test_a_drop_resumes_the_session_after_a_wait(drop):
    model, retries = Live(scripts=[[HANDLE, says("a"), drop], [says("b")]]), []
    assert await heard(model, on_retry=retries.append) == ["a", "b"]
    assert (model.handles, len(retries)) == ([None, "h1"], 1)


async def test_a_server_that_accepts_and_drops_for_ever_is_given_up_on():
    model = Live(scripts=[[HANDLE, closed(1011)], [closed(1011)]])
    with pytest.raises(errors.APIError):
        await heard(model, max_retries=3)
    assert model.handles == [None, "h1", "h1", "h1"]


async def test_a_session_that_has_recovered_gets_its_retries_back(monkeypatch):
    monkeypatch.setattr(_live, "_STABLE", 0)
    model = Live(scripts=[*[[says("a"), closed(1006)]] * 4, [says("b")]])
    assert await heard(model, max_retries=1) == ["a", "a", "a", "a", "b"]


async def test_a_session_that_has_recovered_is_resumed_at_once_but_only_once(monkeypatch):
    monkeypatch.setattr(_live, "_STABLE", 0)
    model, retries = Live(scripts=[[HANDLE, closed(1006)], [closed(1006)], [says("a")]]), []
    assert await heard(model, on_retry=retries.append) == ["a"]
    assert (model.handles, len(retries)) == ([None, "h1", "h1"], 1)


@pytest.mark.parametrize("error", [closed(1008), KeyError("bug")], ids=repr)
async def test_a_refusal_or_a_bug_is_raised_at_once(error):
    model = Live(scripts=[[error]])
    with pytest.raises(type(error)):
        await heard(model)
    assert len(model.handles) == 1


async def test_a_normal_close_with_nothing_to_resume_is_the_end():
    model = Live(scripts=[[says("a"), closed(1000)]])
    assert (await heard(model), len(model.handles)) == (["a"], 1)


async def test_nothing_reconnects_once_the_user_has_closed_the_queue():
    model, queue = Live(scripts=[[HANDLE, closed(1006)]]), LiveRequestQueue()
    queue.close()
    with pytest.raises(errors.APIError):
        await heard(model, queue)
    assert len(model.handles) == 1


async def test_a_wrapped_model_connects_to_a_fallback():
    a, b = Live(scripts=[ConnectionResetError()]), Live(model="backup", scripts=[[says("from b")]])
    assert await heard(ResilientLlm(a, fallbacks=[b], max_retries=1)) == ["from b"]
    assert len(a.handles) == 2


async def test_a_healthy_session_with_tools_is_the_same_wrapped_or_not(store):
    def find(number: int):
        """Finds an order."""
        return {"found": number}

    async def watch():
        """Reports as it goes."""
        yield "first"
        yield "second"

    async def converse(is_wrapped):
        sent, queue, all_sent = [], LiveRequestQueue(), asyncio.Event()

        class Talking(Connection):
            async def receive(self):
                for name, args in self.steps:
                    yield LlmResponse(content=types.ModelContent(types.Part.from_function_call(name=name, args=args)))
                await all_sent.wait()
                queue.close()
                yield says("bye")
                raise closed(1000)

            async def send_content(self, content):
                sent.extend(str(part.function_response.response) for part in content.parts)
                if len(sent) == 4:
                    all_sent.set()

        class Model(Live):
            @asynccontextmanager
            async def connect(self, llm_request):
                yield Talking([("find", {"number": 1}), ("watch", {})])

        model, tools = Model(scripts=[]), [find, watch]
        chat = Chat(ResilientLlm(model), resilient_tools(tools, store=store)) if is_wrapped else Chat(model, tools)
        ids = {**await chat.start(), "live_request_queue": queue}
        events = run_live(chat.runner, **ids) if is_wrapped else chat.runner.run_live(**ids)
        return [part.text async for event in events if event.content for part in event.content.parts], sorted(sent)

    assert await converse(True) == await converse(False)
