"""What a user's rules and settings may change, and what they may not."""

import errno
import logging
import pickle
import warnings

import pytest
from py_support import HttpError, output_of, scripted, start_script
from undaunted import Failure, OutcomeUnknown, Policy, classify, resilient

pytestmark = pytest.mark.usefixtures("no_waiting")


@pytest.mark.parametrize(
    "rule",
    [
        {"retry_on": TimeoutError},
        {"retry_on": Exception},
        {"classify": lambda _: Failure("invalid_request", delivery="refused")},
        {"rules": [{"status": 409, "kind": "invalid_request"}]},
    ],
    ids=["narrow retry_on", "wide retry_on", "classify", "rules"],
)
def test_no_rule_makes_a_write_that_is_still_in_flight_look_done(caller, rule):
    tool = scripted(HttpError(409, code="idempotency_key_in_use"))
    charge = caller.resilient(lambda: tool(), write=True, **rule)
    for _ in range(2):
        with pytest.raises(OutcomeUnknown):
            charge()
    assert len(tool.calls) == 1


@pytest.mark.parametrize(
    ("rule", "error"),
    [
        ({"status": 418}, HttpError(418)),
        ({"code": "engine_asleep"}, HttpError(400, code="ENGINE-ASLEEP")),
        ({"phrase": "warming up"}, HttpError(400, message="The engine is Warming Up.")),
        ({"phrase": "out of memory"}, RuntimeError("CUDA out of memory")),
    ],
)
def test_a_rule_gives_a_status_a_code_or_a_phrase_its_kind(caller, rule, error):
    assert caller.resilient(scripted(error, "ok"), rules=[{**rule, "kind": "overloaded"}])() == "ok"
    assert [failure.kind for failure in caller.report.failures] == ["overloaded"]


def test_a_rule_cannot_make_a_write_repeat(caller):
    tool = scripted(RuntimeError("try again"), "paid")
    with pytest.raises(OutcomeUnknown):
        caller.resilient(lambda: tool(), write=True, rules=[{"phrase": "try again", "kind": "rate_limited"}])()
    assert len(tool.calls) == 1


@pytest.mark.parametrize("rules", [[{"kind": "overloaded"}], [{"status": 400, "kind": "busy"}], [{"stat": 1}], "400"])
def test_a_mistaken_rule_is_refused_at_once(rules):
    with pytest.raises(ValueError, match="`rules`"):
        Policy(rules=rules)


def test_rules_are_part_of_a_policy():
    policy = Policy.model(rules=[{"status": 418, "kind": "overloaded"}]).replace(max_retries=1)
    assert pickle.loads(pickle.dumps(policy)).rules == [{"status": 418, "kind": "overloaded"}]
    assert policy != Policy.model(max_retries=1)


def test_an_unknown_refusal_is_offered_to_the_fallback_and_counted_as_a_guess(caller):
    refusal = HttpError(400, message="Your seat has lapsed.")
    assert caller.resilient(scripted(refusal), [scripted("b")], policy=Policy.model())() == "b"
    assert caller.report.guesses == 1


def test_a_models_claim_that_our_json_is_broken_is_not_believed(caller):
    garbled = HttpError(400, message="The request body is not valid JSON.")
    assert caller.resilient(scripted(garbled, "ok"), policy=Policy.model())() == "ok"
    with pytest.raises(HttpError):
        caller.resilient(scripted(garbled, "ok"))()


def test_our_own_lack_of_descriptors_opens_no_gate(caller):
    tool = scripted(*[OSError(errno.EMFILE, "Too many open files")] * 3, "ok")
    assert caller.resilient(tool, failure_threshold=1, when_open="fail", max_retries=3)() == "ok"


def test_a_client_that_runs_out_of_descriptors_has_sent_nothing(faulty_server):
    script = """
        import asyncio, os, resource, sys, httpx, requests, undaunted

        client, session, async_client = httpx.Client(), requests.Session(), httpx.AsyncClient()
        loop = asyncio.new_event_loop()
        posts = [client.post, session.post, lambda url: loop.run_until_complete(async_client.post(url))]
        for post in posts:
            post(sys.argv[1])
        resource.setrlimit(resource.RLIMIT_NOFILE, (0, 0))
        for post in posts:
            try:
                post(sys.argv[1])
            except Exception as error:
                print(undaunted.classify(error).circumstance, undaunted.classify(error).delivery)
    """
    assert output_of(start_script(script, faulty_server.url)) == "local not_sent\n" * 3


def test_running_out_of_descriptors_midway_proves_nothing_about_a_write():
    assert classify(OSError(errno.EMFILE, "Too many open files")).delivery == "unknown"


def test_no_name_can_forge_a_line_of_the_log(caplog):
    name = "pay\nCRITICAL forged\u2028\x1b[2J"
    tool = scripted(ConnectionResetError())
    with caplog.at_level(logging.DEBUG, "undaunted"):
        resilient(tool, name=name, fallbacks=[(name, tool)], on_failure="message")()
        resilient(lambda: tool(), name=name, verify=lambda: 1 / 0, on_failure="message")()
    assert {"verify" in message for message in caplog.messages} == {True, False}
    assert all(message.isprintable() for message in caplog.messages)


@pytest.mark.parametrize(
    "options",
    [
        {"idle_timeout": 1},
        {"first_token_timeout": 1},
        {"max_in_flight": 2, "gate": False},
        {"cooldown": 1, "gate": False},
    ],
    ids=str,
)
def test_a_setting_that_cannot_be_honoured_draws_a_warning(options):
    with pytest.warns(UserWarning, match=f"tool ignores `{next(iter(options))}`"):
        resilient(scripted("ok"), **options)


def test_a_presets_own_settings_draw_no_warning():
    with warnings.catch_warnings(action="error"):
        resilient(scripted("ok"), policy=Policy.model(), write=True, gate=False, idle_timeout=None)
