"""Python processes on one Redis."""

import subprocess
import sys

from fleet_parts import until

SCRIPT = """
import sys, undaunted

@undaunted.resilient(store=sys.argv[1], max_retries=0, failure_threshold=1, cooldown=3600, when_open="fail")
def search():
    print("called")
    raise TimeoutError

try:
    search()
except Exception:
    print(undaunted.last_report().gave_up, flush=True)
sys.stdin.read()
"""


def test_an_outage_met_by_one_process_spares_the_next(redis):
    command = [sys.executable, "-c", SCRIPT, redis.url]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as first:
        assert first.stdout.readline() == "called\n"
        until(lambda: "search" in redis.ask("keys", "*"), "the gate to be shared")
    assert subprocess.check_output(command, input="", text=True) == "gate_open\n"


CHARGE = """
import sys, undaunted

@undaunted.resilient(key="order-{order}", store=sys.argv[1])
def charge(order):
    print("charged")
    return {"order": order}

print(charge(42))
"""


def test_processes_share_a_ledger(redis):
    outputs = [subprocess.check_output([sys.executable, "-c", CHARGE, redis.url], text=True) for _ in range(2)]
    assert outputs == ["charged\n{'order': 42}\n", "{'order': 42}\n"]
