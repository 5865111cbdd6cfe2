"""The example agent, as two real web workers that share a checkpointer and a ledger. Each order is paid once."""

import json
import os
import runpy
import socket
import sqlite3
import subprocess
import sys
import threading
import time
from contextlib import closing
from pathlib import Path

import httpx
import pytest
import undaunted
from faulty_provider import Answer, Provider
from ledger_clock import DAY, HOUR, age

EXAMPLE = Path(__file__).parents[3] / "examples" / "support_agent"
HOLD = 4


def model(request):
    """Makes each call that the user's message lists, and then says what the last one gave."""
    messages = request["messages"]
    asked = max(index for index, message in enumerate(messages) if message["role"] == "user")
    calls = json.loads(messages[asked]["content"])[sum(message["role"] == "tool" for message in messages[asked:]) :]
    return Answer(tool=calls[0][0], args=calls[0][1]) if calls else Answer(messages[-1]["content"])


class Worker:
    def __init__(self, environment):
        with socket.create_server(("127.0.0.1", 0)) as listener:
            command = [sys.executable, "-m", "uvicorn", "server:app", "--fd", str(listener.fileno())]
            self.process = subprocess.Popen(command, cwd=EXAMPLE, env=environment, pass_fds=[listener.fileno()])
            self.url = f"http://127.0.0.1:{listener.getsockname()[1]}"

    def kill(self):
        self.process.kill()
        self.process.wait()

    def post(self, path, **body):
        return httpx.post(f"{self.url}/chats/{path}", json=body, timeout=150).raise_for_status().json()

    def ask(self, chat, *calls):
        assert "needs_approval" in self.post(chat, text=json.dumps(calls))

    def approve(self, chat):
        return self.post(f"{chat}/approve").get("answer")


class Shop:
    def __init__(self, data):
        self.bank, self.provider = runpy.run_path(str(EXAMPLE / "fake_bank.py"))["Bank"](0), Provider(model)
        threading.Thread(target=self.bank.serve_forever, args=(0.01,), daemon=True).start()
        self.ledger, self.checkpoints = data / "ledger.db", data / "checkpoints.db"
        self.environment = {
            **{name: os.environ[name] for name in ("PATH", "PYTHONPATH") if name in os.environ},
            "PYTHONDONTWRITEBYTECODE": "1",
            "OPENAI_BASE_URL": f"{self.provider.url}/v1",
            "OPENAI_API_KEY": "dummy",
            "MODEL": "openai:m",
            "BANK_URL": f"http://127.0.0.1:{self.bank.server_port}",
            "DATA": str(data),
            "UNKNOWN_HOLD": f"{HOLD}s",
        }
        self.workers = Worker(self.environment), Worker(self.environment)

    def paid(self, **wanted):
        return [payment for payment in self.bank.payments if wanted.items() <= payment.items()]

    def run(self, *arguments):
        command = [sys.executable, *map(str, arguments)]
        return subprocess.check_output(command, cwd=EXAMPLE, env=self.environment, text=True)

    def close(self):
        for worker in self.workers:
            worker.kill()
        self.provider.close()
        self.bank.shutdown()
        self.bank.server_close()


@pytest.fixture(scope="module")
def running_shop(tmp_path_factory):
    with closing(Shop(tmp_path_factory.mktemp("shop"))) as shop:
        yield shop


@pytest.fixture
def shop(running_shop):
    running_shop.bank.after_paying, running_shop.bank.failing_lookups = lambda: True, 0
    return running_shop


def refund(order, cents=1999):
    return "refund", {"order": order, "cents": cents}


def test_a_customer_who_asks_again_in_a_new_chat_after_the_weekend_gets_the_same_receipt(shop):
    one, two = shop.workers
    shop.bank.failing_lookups = 1
    one.ask("friday", ("look_up", {"order": 1}), refund(1))
    receipt = two.approve("friday")
    age(shop.ledger, 3 * DAY)
    two.ask("monday", refund(1))
    assert one.approve("monday") == receipt
    one.ask("reworded", refund(1, cents=2000))
    assert "not sent" in one.approve("reworded")
    assert shop.paid(order=1) == [json.loads(receipt)]


def test_an_approval_that_outlasts_the_hold_does_not_release_the_models_repeat(shop):
    one, two = shop.workers
    credit = "give_credit", {"customer": "ann", "cents": 500}
    one.ask("slow", credit, credit)
    shop.bank.after_paying = lambda: False
    assert one.approve("slow") is None, "the model's repeat waits for its own approval"
    time.sleep(HOLD)
    assert "outcome unknown" in two.approve("slow")
    assert len(shop.paid(customer="ann")) == 1


def test_the_nightly_job_settles_a_refund_whose_reply_was_lost(shop):
    one, two = shop.workers
    one.ask("lost", refund(2), refund(2, cents=2000))
    shop.bank.after_paying, shop.bank.failing_lookups = lambda: False, 100
    one.approve("lost")
    told = two.approve("lost")
    assert "in doubt" in told
    everything_told = json.dumps(shop.provider.requests)
    assert not [word for word in (str(shop.ledger), "undaunted", "new key") if word in everything_told]
    (write,) = [write for write in undaunted.pending(store=shop.ledger) if write.operation == "refund"]
    assert (write.key, write.labels["thread"]) == ("2", "lost")

    shop.bank.failing_lookups = 0
    assert "1 had happened" in shop.run("nightly.py")
    (entry,) = json.loads(shop.run("-m", "undaunted", "writes", write.id, "--json", "--store", shop.ledger))
    assert (entry["state"], entry["settlements"][0]["by"]) == ("done", "nightly")
    two.ask("found", refund(2))
    assert [json.loads(one.approve("found"))] == shop.paid(order=2)


def test_a_call_that_its_checkpoint_never_recorded_is_not_paid_again_once_its_result_is_dropped(shop):
    one, two = shop.workers
    one.ask("replayed", refund(3))
    with closing(sqlite3.connect(shop.checkpoints)) as live, closing(sqlite3.connect(":memory:")) as before:
        live.backup(before)
        one.approve("replayed")
        # This is what a kill between the ledger's commit and the checkpointer's leaves.
        before.backup(live)
    age(shop.ledger, 89 * DAY)
    assert "already taken effect" in two.approve("replayed")
    assert len(shop.paid(order=3)) == 1


def test_a_run_that_is_killed_after_the_refund_is_resumed_25_hours_later(shop):
    one = shop.workers[0]
    doomed = Worker(shop.environment)
    try:
        one.ask("killed", refund(4))
        shop.bank.after_paying = doomed.kill
        with pytest.raises(httpx.TransportError):
            doomed.approve("killed")
    finally:
        doomed.kill()
    age(shop.ledger, 25 * HOUR)
    assert [json.loads(one.post("killed/resume")["answer"])] == shop.paid(order=4)
