"""Each official SDK, with each other provider as its fallback."""

import itertools
import threading

import anthropic
import openai
import pytest
from google.genai import errors as google
from sdk_agents import AGENTS, KEY, SYSTEM, Responses
from strict_provider import APIS, OPENING

DOWN = (503, "The service is unavailable.")
pairs = pytest.mark.parametrize(("own", "other"), list(itertools.permutations(APIS, 2)))


def connect(api, proxy, **options):
    return AGENTS[api](f"{proxy}/{AGENTS[api].route}", **options)


@pairs
def test_a_run_whose_primary_dies_halfway_is_finished_by_another_provider(own, other, provider, serve, reports):
    primary, fallback = provider(own), provider(other)
    proxy = serve(f'url = "{primary.url}"', fallback.target())
    agent = connect(own, proxy)
    primary.faults, primary.fault = [None], DOWN
    assert [agent.ask("1 and 2?"), agent.ask("3 and 4?")] == ["They are 2 and 4.", "They are 6 and 8."]
    assert (agent.ran, agent.tokens, agent.said[2]) == ([1, 2, 3, 4], (11, 7), OPENING)
    calls = [("call", {"n": 1}), ("call", {"n": 2}), ("result", "2"), ("result", "4")]
    assert fallback.requests[0].history == [("system", SYSTEM), ("user", "1 and 2?"), ("assistant", OPENING), *calls]
    assert reports(2)[1]["attempts"][-1]["changes"][0].startswith("translated from")

    whole = connect(own, proxy, streams=False)
    assert (whole.ask("5 and 6?"), whole.tokens) == ("They are 10 and 12.", (11, 7))
    header = {"messages": "x-api-key", "gemini": "x-goog-api-key"}.get(other, "authorization")
    for request in fallback.requests:
        assert [name for name, value in request.headers.items() if "own-key" in value] == [header]
        assert KEY not in f"{request.path}{request.headers}"
    assert not fallback.refusals
    assert not any("own-key" in str(request.headers) for request in primary.requests)


@pytest.mark.parametrize("own", APIS)
def test_twenty_turns_that_change_provider_each_time_are_accepted_by_all(own, provider, serve):
    providers = [provider(api) for api in [own, *(api for api in APIS if api != own)]]
    agent = connect(own, serve(f'url = "{providers[0].url}"', *(it.target() for it in providers[1:])), thinks=True)
    # Each provider comes to make calls, and to read the results of each neighbour's.
    order, step = itertools.cycle([0, 1, 2, 3, 1, 0, 3, 2, 0, 2, 1, 3, 2, 0, 3, 1, 3, 0, 1, 2]), agent.step

    def step_at_the_next_provider():
        chosen = providers[next(order)]
        for each in providers:
            each.fault = None if each is chosen else (429, "You exceeded your current quota, please check your plan.")
        return step()

    agent.step = step_at_the_next_provider
    for n in range(10):
        assert agent.ask(f"{n} and 50?") == f"They are {2 * n} and 100."
    assert [it.refusals for it in providers] == [[]] * 4
    assert [sum(request.history is not None for request in it.requests) for it in providers] == [5] * 4


@pytest.mark.parametrize(("own", "other"), list(zip(APIS, APIS[2:] + APIS[:2], strict=True)))
def test_a_translated_stream_flows_before_it_has_ended(own, other, provider, serve):
    target = provider(other)
    target.faults = [seen := threading.Event()]
    agent = connect(own, serve(target.target()))
    agent.on_text = seen.set
    assert agent.ask("1?") == "They are 2."
    assert len(target.requests) == 2


@pytest.mark.parametrize(
    ("own", "other", "error"),
    [
        ("chat", "gemini", openai.BadRequestError),
        ("messages", "chat", anthropic.BadRequestError),
        ("gemini", "messages", google.ClientError),
    ],
)
def test_another_providers_error_is_raised_as_the_sdks_own(own, other, error, provider, serve):
    target = provider(other)
    target.fault = (400, "prompt is too long: 9 tokens > 8 maximum")
    with pytest.raises(error, match="prompt is too long") as raised:
        connect(own, serve(target.target())).ask("1?")
    own_words = {"chat": "context_length_exceeded", "messages": "'type': 'error'", "gemini": "INVALID_ARGUMENT"}
    assert own_words[own] in str(raised.value.details if own == "gemini" else raised.value.body)


def test_a_target_that_cannot_be_given_the_meaning_is_passed_over_with_the_reason(provider, serve, reports):
    primary, claude, second = provider("chat"), provider("messages"), provider("chat")
    primary.fault = (429, "You exceeded your current quota, please check your plan.")
    client = connect("chat", serve(f'url = "{primary.url}"', claude.target(), f'url = "{second.url}"')).client
    client.chat.completions.create(model="asked", messages=[{"role": "user", "content": "Hi"}], n=2)
    assert (claude.requests, second.requests[0].raw) == ([], primary.requests[0].raw)
    assert "more than one choice" in reports(1)[0]["attempts"][1]["failure"]["reason"]


def test_a_fallback_that_is_passed_over_does_not_end_the_wait_for_the_primary(provider, serve):
    primary, claude = provider("chat"), provider("messages")
    primary.faults = [DOWN, DOWN]
    client = connect("chat", serve(f'url = "{primary.url}"', claude.target())).client
    client.chat.completions.create(model="asked", messages=[{"role": "user", "content": "Hi"}], logprobs=True)
    assert (len(primary.requests), claude.requests) == (3, [])


def test_a_setting_that_the_fallback_refuses_is_dropped_and_reported(provider, serve, reports):
    target = provider("messages")
    target.faults = [(400, "`temperature` is deprecated for this model.")]
    client = connect("chat", serve(target.target())).client
    client.chat.completions.create(model="asked", messages=[{"role": "user", "content": "Hi"}], temperature=0.5)
    assert [request.body.get("temperature") for request in target.requests] == [0.5, None]
    assert "dropped temperature" in reports(1)[0]["attempts"][1]["changes"]


@pytest.mark.parametrize("streams", [False, True])
@pytest.mark.parametrize("other", ["responses", "messages"])
def test_a_response_that_a_fallback_made_can_be_followed_by_its_id(other, streams, provider, serve):
    primary, fallback = provider("responses"), provider(other)
    agent = Responses(serve(f'url = "{primary.url}"', fallback.target()) + "/openai", streams=streams)
    agent.chains, primary.fault = True, DOWN
    assert agent.ask("1?") == "They are 2."
    primary.fault = None
    assert agent.ask("2?") == "They are 4."
    # Only a fallback that stores Responses has to be asked again. A translated one is written out for anybody.
    last = (fallback if other == "responses" else primary).requests[-1]
    assert [text for kind, text in last.history if kind in ("user", "result")] == ["1?", "2", "2?", "4"]
    assert (primary.refusals, fallback.refusals) == ([], [])
    assert not any(KEY in str(request.headers) for request in fallback.requests)
