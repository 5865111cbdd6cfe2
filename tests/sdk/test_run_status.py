"""How `undaunted run` shows a long wait. tmux is the terminal, so the tests see what a person would."""

import re
import shlex
import shutil
import subprocess
import sys
import time

import pytest
import sdk_upstream as does

# Makes a call in the background. Each line of the pipe `script` is Python, which it runs.
AGENT = """
import http.client, os, threading, tty
connection = http.client.HTTPConnection(os.environ["OPENAI_BASE_URL"].removeprefix("http://"))
call = lambda: connection.request("POST", "/chat/completions", '{"model": "m"}')
say = lambda text: os.write(1, text.encode())
for line in open("script"):
    exec(line)
"""
LIVE = re.compile(r"undaunted: openai waiting (\d+) s, next try in 1 min \d+ s \(rate_limited at .+\)")


class Terminal:
    """Ten rows, with a shell that has started the agent."""

    def __init__(self, socket):
        self.command = ["tmux", "-S", socket, "-f", "/dev/null"]
        self.tmux("new-session", "-d", "-x", "120", "-y", "10", "PS1='$ ' bash --norc")

    def tmux(self, *words):
        return subprocess.run([*self.command, *words], check=True, capture_output=True, text=True).stdout

    def rows(self):
        """With those that have scrolled off the top."""
        return self.tmux("capture-pane", "-p", "-S", "-").splitlines()

    def value(self, name):
        return self.tmux("display-message", "-p", f"#{{{name}}}").strip()

    def until(self, is_so):
        give_up = time.monotonic() + 60
        while not (found := is_so()):
            assert time.monotonic() < give_up, self.rows()
            time.sleep(0.05)
        return found

    def live_line(self):
        return self.until(lambda: LIVE.fullmatch(self.rows()[-1]))

    def is_as_found(self):
        return self.value("scroll_region_lower") == "9" and not any("waiting" in row for row in self.rows())


@pytest.fixture
def session(undaunted, configure, primary, tmp_path, monkeypatch):
    """The terminal, and a function that has the agent run a line of Python."""
    if not shutil.which("tmux"):
        pytest.skip("tmux is not installed")
    monkeypatch.delenv("TMUX", raising=False)
    configure(primary.url)
    primary.script = [does.rate_limited(110_000)]
    (tmp_path / "agent.py").write_text(AGENT)
    subprocess.run(["mkfifo", "script"], check=True)
    terminal = Terminal("tmux")
    try:
        command = shlex.join(["env", "UNDAUNTED_LOG=info", undaunted, "run", "--", sys.executable, "agent.py"])
        terminal.tmux("send-keys", command, "Enter")
        with open("script", "w", buffering=1) as script:
            yield terminal, lambda line: print(line, file=script)
    finally:
        terminal.tmux("kill-server")


def test_the_live_line_counts_below_the_agents_output_and_leaves_no_trace(session):
    terminal, agent = session
    agent("call()")
    terminal.until(lambda: any("rate_limited" in row for row in terminal.rows()))
    agent(r"say(''.join(f'line {n}\n' for n in range(12)) + 'half a ')")
    seconds = terminal.live_line()[1]
    agent(r"say('line\n' + ''.join(f'line {n}\n' for n in range(12, 30)))")
    terminal.until(lambda: terminal.live_line()[1] != seconds)

    terminal.tmux("send-keys", "C-z")
    terminal.until(lambda: any("Stopped" in row for row in terminal.rows()))
    assert terminal.is_as_found()
    terminal.tmux("send-keys", "fg", "Enter")
    terminal.live_line()

    agent("exit()")
    terminal.until(lambda: any("1 cancelled" in row for row in terminal.rows()))
    assert terminal.is_as_found()
    lines = [f"line {n}" for n in range(30)]
    assert [row for row in terminal.rows() if re.match("line|half", row)] == [*lines[:12], "half a line", *lines[12:]]


def test_a_full_screen_agent_keeps_its_screen_and_the_wait_is_in_the_title(session):
    terminal, agent = session
    agent(r"tty.setcbreak(1); say('\x1b[?1049h\x1b[2J\x1b[Htop\x1b[10;1Hbottom'); call()")
    terminal.until(lambda: LIVE.fullmatch(terminal.value("pane_title")))
    assert terminal.rows()[-10:] == ["top", *[""] * 8, "bottom"]
    agent(r"say('\x1b[?1049l'); exit()")
    terminal.until(lambda: any("1 cancelled" in row for row in terminal.rows()))
    assert any("INFO" in row for row in terminal.rows()), "the log that was held back is lost"
    assert not LIVE.fullmatch(terminal.value("pane_title"))


@pytest.mark.parametrize(("flags", "waits"), [([], True), (["--max-wait", "10m"], False)])
def test_most_of_an_hour_is_waited_out_unless_max_wait_is_less(undaunted, configure, primary, tmp_path, flags, waits):
    configure(primary.url, top="")
    primary.script = [does.rate_limited(50 * 60_000)]
    (tmp_path / "script").write_text("call(); connection.getresponse()")
    command = [undaunted, "run", *flags, "--", sys.executable, "-c", AGENT]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        line = next(line for line in process.stderr if line.startswith("undaunted: "))
        process.terminate()
    assert "\x1b" not in line
    assert re.search(r"after rate_limited at .+, \d+ s so far, next try in \d\d min" if waits else "1 failed", line)
