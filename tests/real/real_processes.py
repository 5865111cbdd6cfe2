"""The two processes that a test drives: llama.cpp's server, and the agent under `undaunted run`."""

import json
import os
import signal
import socket
import subprocess
import sys
import time
from http.client import HTTPConnection
from pathlib import Path

AGENT = Path(__file__).with_name("travel_agent.py")


def until(is_so, process):
    """For what gives no signal of its own. The test's timeout bounds it."""
    while not is_so():
        assert process.poll() is None, f"{process.args[0]} exited with {process.returncode}"
        time.sleep(0.005)


class ModelServer:
    """Comes back on the same port each time that it is started."""

    def __init__(self, log):
        with socket.create_server(("127.0.0.1", 0)) as placeholder:
            self.port = placeholder.getsockname()[1]
        self.url = f"http://127.0.0.1:{self.port}/v1"
        self.log, self.process = log, None

    def start(self, context=2048):
        self.launch(os.environ["LLAMA_MODEL"], context)
        until(lambda: self.health() == 200, self.process)

    def start_loading(self):
        """This model loads within a second, so the server is given one that never arrives: a pipe with no writer."""
        pipe = self.log.with_suffix(".gguf")
        os.mkfifo(pipe)
        self.launch(pipe, 2048)
        until(lambda: self.health() == 503, self.process)

    def launch(self, model, context):
        # So small a model, left to sample, now and then rambles until its context is full.
        flags = f"-t 1 --temp 0 -c {context} -np 1 --host 127.0.0.1 --port {self.port} --no-webui".split()
        with self.log.open("w") as log:
            self.process = subprocess.Popen([os.environ["LLAMA_SERVER"], "-m", model, *flags], stdout=log, stderr=log)

    def health(self):
        connection = HTTPConnection("127.0.0.1", self.port)
        try:
            connection.request("GET", "/health")
            return connection.getresponse().status
        except ConnectionError:
            return None
        finally:
            connection.close()

    def wait_for_request(self, number):
        until(lambda: self.log.read_text(errors="replace").count("processing task") >= number, self.process)

    def freeze(self):
        self.process.send_signal(signal.SIGSTOP)

    def thaw(self):
        self.process.send_signal(signal.SIGCONT)

    def kill(self):
        if self.process:
            self.process.kill()
            self.process.wait()


class Agent:
    """With `undaunted=None`, it runs bare."""

    def __init__(self, undaunted, folder, url, *, steps=3, mode="plain", flags=()):
        self.steps, self.answers = steps, []
        self.log, self.reports = folder / "run.log", folder / "reports.jsonl"
        wrapper = [undaunted, "run", "--reports", self.reports, *flags, "--"] if undaunted else []
        variables = {"OPENAI_BASE_URL": url, "OPENAI_API_KEY": "dummy", "UNDAUNTED_LOG": "info", "HOME": str(folder)}
        with self.log.open("w") as log:
            self.process = subprocess.Popen(
                [*wrapper, sys.executable, AGENT, str(steps), mode],
                cwd=folder,
                env=variables,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=log,
                text=True,
            )

    def begin_step(self):
        print(file=self.process.stdin, flush=True)

    def end_step(self):
        line = self.process.stdout.readline()
        assert line, self.log.read_text()
        self.answers.append(json.loads(line))

    def step(self):
        self.begin_step()
        self.end_step()

    def wait_for_log(self, words):
        until(lambda: words in self.log.read_text(), self.process)

    def finish(self):
        """Lets it run to its end, checks what it was told, and returns the report of each call."""
        self.process.stdin.close()
        self.answers += map(json.loads, self.process.stdout)
        assert self.process.wait() == 0, self.log.read_text()
        assert [step["expected"] in step["answer"] for step in self.answers] == [True] * self.steps, self.answers
        return [json.loads(line) for line in self.reports.read_text().splitlines()]

    def stop(self):
        self.process.terminate()
        self.process.wait()
