"""Traces and metrics, as the real tools read them. `scripts/test-operating` runs this."""

import re
import shlex
import socket
import subprocess

import openai
import pytest
from fleet_parts import until
from opentelemetry.propagate import inject
from opentelemetry.sdk.trace import TracerProvider
from operating_parts import configuration
from sdk_upstream import error, rate_limited


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as free:
        return free.getsockname()[1]


class Viewer:
    """otel-tui, in a terminal of its own."""

    def __init__(self, folder):
        self.socket, port = folder / "tmux", free_port()
        self.url = f"http://127.0.0.1:{port}"
        flags = ["--host", "127.0.0.1", "--http", str(port), "--grpc", str(free_port()), "--disable-internal-metrics"]
        self.tmux("new-session", "-d", "-x", "220", "-y", "70", shlex.join(["otel-tui", *flags]))
        until(lambda: self.is_listening(port), "the collector to start")

    @staticmethod
    def is_listening(port):
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", port)) == 0

    def tmux(self, *words):
        return subprocess.check_output(["tmux", "-u", "-S", self.socket, *words], text=True)

    def screen_with(self, text):
        until(lambda: text in self.tmux("capture-pane", "-p"), f"the collector to show {text!r}")
        return self.tmux("capture-pane", "-p")


@pytest.fixture
def viewer(tmp_path):
    viewer = Viewer(tmp_path)
    yield viewer
    viewer.tmux("kill-server")


def test_a_real_collector_receives_one_trace_from_an_sdk_through_two_failed_attempts(serve, primary, viewer):
    proxy = serve(configuration(primary), OTEL_EXPORTER_OTLP_ENDPOINT=viewer.url)
    primary.script = [error(503), rate_limited(20)]
    with TracerProvider().get_tracer("agent").start_as_current_span("turn") as turn:
        inject(headers := {})
        client = openai.OpenAI(api_key="dummy", base_url=f"{proxy.url}/openai", default_headers=headers)
        assert client.chat.completions.create(model="small", messages=[]).choices
    assert proxy.stop() == 0
    assert "collector" not in proxy.log.read_text()

    trace_id = f"{turn.get_span_context().trace_id:032x}"
    viewer.screen_with("undaunted")
    viewer.tmux("send-keys", "Enter")
    timeline = viewer.screen_with("Trace Timeline")
    assert trace_id in timeline
    rows = re.findall(r"(\[!\] )?(chat small|POST)", "\n".join(line[:60] for line in timeline.splitlines()))
    assert [(bool(failed), name) for failed, name in rows] == [
        (False, "chat small"),
        (True, "POST"),
        (True, "POST"),
        (False, "POST"),
    ]


def test_promtool_accepts_the_metrics(serve, primary):
    proxy = serve(configuration(primary))
    primary.script = [error(503)]
    proxy.chat()
    check = ["promtool", "check", "metrics"]
    done = subprocess.run(check, input=proxy.request("GET", "/metrics").text, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
