"""Conversations that would otherwise die: a broken history, and a stream that is cut after its first words."""

import anthropic
import openai
import pytest
from google.genai import errors as google
from sdk_agents import AGENTS
from strict_provider import APIS, OPENING

ERRORS = (openai.APIError, anthropic.APIError, google.APIError)
REPAIR, CONTINUE = 'on_broken_history = "repair"', 'on_cut = "continue"'


def interrupted(api, proxy):
    """An agent that was stopped between a tool call and its result."""
    agent = AGENTS[api](f"{proxy}/{AGENTS[api].route}")
    agent.add_question("1 and 2?")
    agent.step()
    return agent


@pytest.mark.parametrize("api", APIS)
def test_an_interrupted_call_is_answered_as_unknown_and_not_run(api, provider, serve, reports):
    target = provider(api)
    agent = interrupted(api, serve(f'url = "{target.url}"', route=REPAIR))
    assert (agent.ask("3?"), agent.ran) == ("They are 6.", [3])
    results = [text for kind, text in target.requests[-1].history if kind == "result"]
    assert ["outcome is unknown" in text for text in results] == [True, True, False]
    first, second = reports(2)
    assert ("changes" in first["attempts"][0], second["attempts"][1]["changes"]) == (False, ["repaired the history"])


def test_a_broken_history_is_repaired_for_another_provider_too(provider, serve):
    target = provider("gemini")
    assert interrupted("messages", serve(target.target(), route=REPAIR)).ask("3?") == "They are 6."
    assert not target.refusals


def test_repair_is_the_default_only_under_run(provider, serve, run):
    target = provider("messages")
    with pytest.raises(anthropic.BadRequestError, match="without `tool_result`"):
        interrupted("messages", serve(f'url = "{target.url}"')).ask("3?")
    run()
    agent = AGENTS["messages"](None)
    agent.add_results([("toolu_lost", "4")])
    assert agent.ask("3?") == "They are 6."
    assert target.requests[-1].history[2] == ("user", "4")


@pytest.mark.parametrize("fault", ["cut in the text", "cut in the call"])
@pytest.mark.parametrize("api", APIS)
def test_a_cut_stream_is_carried_on_by_its_own_target_or_by_another_provider(api, fault, provider, serve, reports):
    primary, fallback = provider(api), provider(APIS[APIS.index(api) - 2])
    proxy = serve(
        f'url = "{primary.url}"', fallback.target("gemini-3.6"), route=CONTINUE, top="[policy]\ninitial_delay = '1ms'"
    )
    agent = AGENTS[api](f"{proxy}/{AGENTS[api].route}")
    for faults in [fault], [fault, (429, "You exceeded your current quota, please check your plan.")]:
        primary.faults, agent.ran = faults, []
        assert (agent.ask("1 and 2?"), agent.said[-2], agent.ran) == ("They are 2 and 4.", OPENING, [1, 2])
    assert any(request.history for request in fallback.requests)
    assert reports(1)[0]["attempts"][-1]["changes"] == ["continued a cut stream by asking for the rest"]


def test_a_model_that_takes_a_prefill_gets_one(provider, serve):
    target = provider("messages")
    target.faults = ["cut in the text"]
    agent = AGENTS["messages"](serve(f'url = "{target.url}"', route=CONTINUE) + "/anthropic")
    agent.model = "claude-haiku-4-5"
    assert (agent.ask("1?"), agent.said[0]) == ("They are 2.", OPENING)
    assert target.requests[1].history[-1] == ("assistant", OPENING[:15].rstrip())


@pytest.mark.parametrize("api", APIS)
def test_by_default_a_cut_translated_stream_ends_in_the_sdks_error(api, provider, serve):
    target = provider(APIS[APIS.index(api) - 1])
    target.fault = "cut in the text"
    with pytest.raises(ERRORS):
        AGENTS[api](f"{serve(target.target())}/{AGENTS[api].route}").ask("1?")
    assert len(target.requests) == 1


def test_structured_output_is_never_continued(provider, serve):
    target = provider("chat")
    target.fault = "cut in the text"
    client = AGENTS["chat"](serve(f'url = "{target.url}"', route=CONTINUE) + "/openai").client
    request = {"messages": [{"role": "user", "content": "1?"}], "response_format": {"type": "json_object"}}
    with pytest.raises(openai.APIError):
        list(client.chat.completions.create(model="asked", stream=True, **request))
    assert len(target.requests) == 1
