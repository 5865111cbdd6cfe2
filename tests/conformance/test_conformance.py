"""Every row of scenarios.toml, through every front to which it applies."""

import contextlib
import itertools
import logging
from concurrent.futures import ThreadPoolExecutor

import pytest
import support_table
from fronts import FRONTS
from rows import ROWS
from targets import Target

CASES = [
    pytest.param(front, row, id=f"{front.__name__}-{row.call}-{row.name}")
    for row in ROWS
    for front in FRONTS
    if front.supports(row)
]


@pytest.mark.timeout(60)
@pytest.mark.parametrize(("front", "row"), CASES)
def test_a_front_does_as_the_row_says(front, row, tmp_path, undaunted, caplog, recwarn):
    caplog.set_level(logging.WARNING)
    with contextlib.ExitStack() as stack:
        tools = {}
        for name, script in zip("ABC", row.scripts, strict=False):
            tools[name] = stack.enter_context(Target(name, script, tools).listening())
        targets = list(tools.values())
        front = stack.enter_context(front(row, targets, tmp_path, undaunted))
        front.open()
        amounts = [number if "distinct" in row.options else 0 for number in range(row.callers or row.calls)]
        with ThreadPoolExecutor(row.callers or 1) as callers:
            results = list(callers.map(front.call, amounts))
        log = "\n".join([front.log(), caplog.text, *(str(warning.message) for warning in recwarn)])

    check_results(row.expect, results)
    check_targets(row.expect, targets)
    assert row.expect.get("log", "") in log
    assert "\nERROR forged" not in log


def check_results(expect, results):
    def each(name, default=None):
        value = expect.get(name, default)
        return value if isinstance(value, list) else [value] * len(results)

    wanted = zip(results, each("outcome", "answer"), each("text", ""), each("exactly"), each("shown"), strict=True)
    for result, outcome, text, exactly, shown in wanted:
        assert outcome in (result.outcome, "any"), result
        assert text in result.text
        assert exactly in (None, result.text), result
        assert shown in (None, result.shown), result


def check_targets(expect, targets):
    if "requests" in expect:
        assert [len(target.arrivals) for target in targets] == expect["requests"]
    if "waits" in expect:
        waits = [later - earlier for earlier, later in itertools.pairwise(targets[0].arrivals)]
        assert all(wait >= least for wait, least in zip(waits, expect["waits"], strict=True)), waits
    if "most_at_once" in expect:
        assert targets[0].most_at_once <= expect["most_at_once"]


def test_every_row_applies_to_a_front_and_expects_only_what_is_checked():
    checked = {"outcome", "text", "exactly", "shown", "requests", "waits", "most_at_once", "log"}
    for row in ROWS:
        assert any(front.supports(row) for front in FRONTS), row.name
        assert set(row.expect) <= checked, row.name


def test_the_manual_has_the_table_that_the_rows_make():
    assert support_table.table() in support_table.PAGE.read_text(encoding="utf-8"), "run support_table.py"
