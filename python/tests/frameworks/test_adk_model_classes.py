"""ADK prepares a request by its model's class, which is the primary's even when a fallback gets the request."""

import copy
from contextlib import asynccontextmanager
from types import SimpleNamespace

import httpx
import pytest
from adk_agents import Chat, claude, gemini
from adk_parity import Build, earlier_call
from faulty_provider import Answer, Error
from google.adk.agents import LiveRequestQueue, LlmAgent, RunConfig
from google.adk.events import Event
from google.adk.models import BaseLlm, Gemini, LlmResponse
from google.genai import types
from test_adk_live import Connection, closed, says
from undaunted.adk import ResilientLlm

pytestmark = pytest.mark.usefixtures("no_waiting")


def test_a_wrapped_model_passes_for_its_primary_and_is_still_itself(provider):
    wrapped = ResilientLlm(gemini(server := provider()), fallbacks=[claude(server)])
    for model in (wrapped, wrapped.model_copy(), LlmAgent(name="a", model=wrapped).clone().model):
        assert (isinstance(model, Gemini), isinstance(model, ResilientLlm), model.base_url) == (True, True, server.url)
    assert repr(wrapped) == "ResilientLlm('gemini-2.5-flash', 'claude')"
    assert LlmAgent(name="a", model=wrapped).model_dump()["model"] == {"model": "gemini-2.5-flash"}
    assert isinstance(copy.deepcopy(ResilientLlm(ResilientLlm(gemini(server)))), Gemini)
    assert not hasattr(wrapped, "no_such_attribute")


async def run(model, history, **fields):
    await (await Build(None).start(LlmAgent(name="agent", model=model, **fields), history=history)).say()


async def test_gemini_as_a_fallback_is_not_sent_the_ids_that_adk_made_up(provider):
    backup = provider(Answer("ok"))
    await run(ResilientLlm(claude(provider(Error(503))), fallbacks=[gemini(backup)], max_retries=0), earlier_call())
    assert "functionCall" in str(backup.requests)
    assert "adk-" not in str(backup.requests)


class Recording(BaseLlm):
    requests: list = []  # noqa: RUF012

    async def generate_content_async(self, llm_request, stream=False):
        self.requests.append(llm_request)
        yield LlmResponse(content=types.ModelContent("ok"), interaction_id="second")


async def test_geminis_fallback_gets_an_id_for_each_call_and_its_result(provider):
    backup = Recording(model="backup")
    model = ResilientLlm(gemini(provider(Error(503))), fallbacks=[backup], max_retries=0)
    await run(model, earlier_call("adk-a", "adk-b"))
    parts = [part for content in backup.requests[0].contents for part in content.parts]
    calls = [part.function_call.id for part in parts if part.function_call]
    assert len(set(filter(None, calls))) == 2
    assert calls == [part.function_response.id for part in parts if part.function_response]


class Interactions(Recording, Gemini):
    use_interactions_api: bool = True


@pytest.mark.parametrize(("fallbacks", "previous", "length"), [(0, "first", 1), (1, None, 5)])
async def test_interactions_are_chained_unless_a_fallback_may_need_the_history(fallbacks, previous, length):
    model = Interactions(model="gemini-m")
    history = [*earlier_call(), Event(author="agent", content=types.ModelContent("found"), interaction_id="first")]
    await run(ResilientLlm(model, fallbacks=[Recording(model="backup")] * fallbacks), history)
    (request,) = model.requests
    assert (request.previous_interaction_id, len(request.contents)) == (previous, length)
    assert all(part.function_call.id for each in request.contents for part in each.parts if part.function_call)


async def test_a_request_may_hold_an_http_client():
    model = Recording(model="m")
    with httpx.Client(verify=False) as client:
        config = types.GenerateContentConfig(http_options=types.HttpOptions(httpx_client=client))
        await run(ResilientLlm(model), [], generate_content_config=config)
    assert model.requests[0].config.http_options.httpx_client is client


class LiveGemini(Gemini):
    """It has no real client, which for Vertex AI would look for credentials."""

    on_vertex: bool
    is_down: bool = False
    resumptions: list = []  # noqa: RUF012

    @property
    def api_client(self):
        return SimpleNamespace(vertexai=self.on_vertex)

    @asynccontextmanager
    async def connect(self, llm_request):
        if self.is_down:
            raise ConnectionResetError
        resumption = llm_request.live_connect_config.session_resumption
        self.resumptions.append(resumption and (resumption.handle, resumption.transparent))
        update = types.LiveServerSessionResumptionUpdate(new_handle="h1")
        first = [LlmResponse(live_session_resumption_update=update), closed(1006)]
        yield Connection([says("back")] if resumption else first)


@pytest.mark.parametrize("on_vertex", [False, True])
@pytest.mark.parametrize("role", ["bare", "primary", "fallback"])
async def test_a_live_session_resumes_transparently_only_on_vertex(on_vertex, role):
    model = LiveGemini(model="gemini-live", on_vertex=on_vertex)
    down = LiveGemini(model="gemini-down", on_vertex=not on_vertex, is_down=True)
    models = {"primary": ResilientLlm(model), "fallback": ResilientLlm(down, fallbacks=[model], max_retries=0)}
    chat = Chat(models.get(role, model))
    events = chat.runner.run_live(**await chat.start(), live_request_queue=LiveRequestQueue(), run_config=RunConfig())
    assert [event.content.parts[0].text async for event in events if event.content] == ["back"]
    assert model.resumptions == [None, ("h1", on_vertex or None)]
