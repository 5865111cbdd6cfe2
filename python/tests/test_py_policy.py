"""`Policy`: its presets, and the values that it reads."""

import copy
import pickle
from datetime import timedelta

import pytest
from undaunted import Policy
from undaunted._policy import Settings


def test_durations_are_seconds_timedeltas_or_text():
    policies = [Policy(initial_delay=delay) for delay in (0.25, timedelta(milliseconds=250), "250ms")]
    assert {policy.initial_delay for policy in policies} == {0.25}
    assert Policy(timeout=None) == Policy(timeout=float("inf"))


def test_settings_are_laid_over_a_preset_that_stays_as_it_was():
    model = Policy.model(max_attempts=3)
    patient = model.replace(max_wait=None)
    assert (Policy.tool().max_retries, Policy.model().max_retries) == (3, 10)
    assert (patient.max_retries, patient.max_wait, patient.timeout, model.max_wait) == (2, None, 600, 600)
    assert patient.delay(2**70) == patient.max_delay == 30
    assert pickle.loads(pickle.dumps(patient)) == copy.deepcopy(patient) == eval(repr(patient)) != model
    with pytest.raises(AttributeError, match="replace"):
        model.max_retries = 1


TIME_LIMITS = {"timeout", "first_token_timeout", "idle_timeout", "hedge_after", "max_wait", "deadline", "switch_after"}


@pytest.mark.parametrize("name", sorted(TIME_LIMITS))
def test_none_lifts_a_time_limit(name):
    assert getattr(Policy(**{name: 5}).replace(**{name: None}), name) is None


@pytest.mark.parametrize("name", sorted(Settings.__annotations__.keys() - TIME_LIMITS - {"jitter"}))
def test_none_is_refused_for_any_other_setting(name):
    with pytest.raises(TypeError, match=f"`{name}` cannot be None, which lifts only .*`timeout`"):
        Policy(max_rate=3).replace(**{name: None})


@pytest.mark.parametrize("own", [None, {"action": None}])
def test_none_is_refused_for_a_kind_of_failure(own):
    with pytest.raises(TypeError, match="None"):
        Policy(on={"timeout": own})


@pytest.mark.parametrize("name", ["initial_delay", "cooldown"])
def test_a_wait_of_none_is_not_read_as_for_ever(name):
    with pytest.raises(ValueError, match=f"`{name}` cannot be 'none'"):
        Policy(**{name: "none"})


@pytest.mark.parametrize(
    ("given", "meant"),
    [
        ("base_delay", "initial_delay"),
        ("max_tries", "max_attempts"),
        ("multiplier", "backoff_factor"),
        ("timeuot", "timeout"),
    ],
)
def test_an_unknown_setting_suggests_the_one_with_that_meaning(given, meant):
    with pytest.raises(TypeError, match=f"did you mean `{meant}`"):
        Policy(**{given: 1})


def test_a_policy_comes_from_the_environment(monkeypatch):
    monkeypatch.setenv("CRAWL_RETRY_MAX_ATTEMPTS", "5")
    monkeypatch.setenv("CRAWL_RETRY_INITIAL_DELAY", "2000")
    assert Policy.from_env("CRAWL") == Policy(max_retries=4, initial_delay=2)
    monkeypatch.setenv("CRAWL_RETRY_MAX_DELAY", "soon")
    with pytest.raises(ValueError, match=r"CRAWL_RETRY_MAX_DELAY.*soon"):
        Policy.from_env("CRAWL")
