"""`Policy`: its presets, and the values that it reads."""

import copy
import pickle
from datetime import timedelta

import pytest
from undaunted import Policy


def test_durations_are_seconds_timedeltas_or_text():
    policies = [Policy(initial_delay=delay) for delay in (0.25, timedelta(milliseconds=250), "250ms")]
    assert {policy.initial_delay for policy in policies} == {0.25}
    assert Policy(timeout=None) == Policy(timeout=float("inf"))


def test_settings_are_laid_over_a_preset_that_stays_as_it_was():
    model = Policy.model(max_attempts=3)
    patient = model.replace(max_wait=None)
    assert (Policy.tool().max_retries, Policy.model().max_retries) == (3, 10)
    assert (patient.max_retries, patient.max_wait, patient.timeout, model.max_wait) == (2, None, 600, 120)
    assert patient.delay(2**70) == patient.max_delay == 30
    assert pickle.loads(pickle.dumps(patient)) == copy.deepcopy(patient) == eval(repr(patient)) != model
    with pytest.raises(AttributeError, match="replace"):
        model.max_retries = 1


def test_a_policy_comes_from_the_environment(monkeypatch):
    monkeypatch.setenv("CRAWL_RETRY_MAX_ATTEMPTS", "5")
    monkeypatch.setenv("CRAWL_RETRY_INITIAL_DELAY", "2000")
    assert Policy.from_env("CRAWL") == Policy(max_retries=4, initial_delay=2)
    monkeypatch.setenv("CRAWL_RETRY_MAX_DELAY", "soon")
    with pytest.raises(ValueError, match=r"CRAWL_RETRY_MAX_DELAY.*soon"):
        Policy.from_env("CRAWL")
