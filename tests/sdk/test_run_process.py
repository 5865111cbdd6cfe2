"""`undaunted run` passes the terminal, signals and the exit code through."""

import fcntl
import os
import pty
import signal
import subprocess
import sys
import termios

import pytest

# Names each signal that it gets, and leaves on SIGTERM.
LISTENER = """
import os, signal, sys
watched = {signal.SIGHUP, signal.SIGINT, signal.SIGQUIT, signal.SIGTERM, signal.SIGUSR1}
signal.pthread_sigmask(signal.SIG_BLOCK, watched)
print("ready", [os.isatty(descriptor) for descriptor in range(3)], flush=True)
while (number := signal.sigwait(watched)) != signal.SIGTERM:
    print(signal.Signals(number).name, flush=True)
sys.exit(7)
"""


@pytest.fixture
def under_run(undaunted, configure, dead_url):
    configure(dead_url)
    return [undaunted, "run", "--"]


def test_arguments_input_output_and_exit_code_are_the_agents_own(under_run):
    script = 'cat; printf "[%s]" "$@"; exit 42'
    command = [*under_run, "sh", "-c", script, "sh", "--help", "two words", "--", b"\xff"]
    result = subprocess.run(command, input=b"typed\n", capture_output=True)
    assert (result.returncode, result.stdout) == (42, b"typed\n[--help][two words][--][\xff]")


@pytest.mark.parametrize(("command", "code"), [(["sh", "-c", "kill -9 $$"], 137), (["./absent"], 127), (["/"], 126)])
def test_an_agent_that_is_killed_or_cannot_start_gives_a_shells_exit_code(under_run, command, code):
    assert subprocess.run([*under_run, *command], capture_output=True).returncode == code


def test_a_bad_configuration_stops_before_the_agent_starts(under_run, tmp_path):
    (tmp_path / "undaunted.toml").write_text("[policy]\nmax_wait = 5")
    result = subprocess.run([*under_run, "echo", "started"], capture_output=True, text=True)
    assert (result.returncode, result.stdout) == (1, "")
    assert "line 2" in result.stderr


def test_signals_sent_to_the_wrapper_reach_the_agent(under_run):
    with subprocess.Popen([*under_run, sys.executable, "-c", LISTENER], stdout=subprocess.PIPE, text=True) as wrapper:
        assert wrapper.stdout.readline().startswith("ready")
        for sent in (signal.SIGINT, signal.SIGQUIT, signal.SIGUSR1, signal.SIGHUP):
            wrapper.send_signal(sent)
            assert wrapper.stdout.readline() == f"{sent.name}\n"
        wrapper.terminate()
    assert wrapper.returncode == 7


def test_under_nohup_the_agent_still_ignores_a_hang_up(under_run):
    script = "import signal; print(signal.getsignal(signal.SIGHUP).name)"
    command = ["nohup", *under_run, sys.executable, "-c", script]
    assert subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, text=True).stdout == "SIG_IGN\n"


def test_the_agent_has_the_terminal_and_gets_each_ctrl_c_once(under_run):
    keyboard, terminal = pty.openpty()
    with (
        open(keyboard) as screen,
        subprocess.Popen(
            [*under_run, sys.executable, "-c", LISTENER],
            stdin=terminal,
            stdout=terminal,
            stderr=terminal,
            start_new_session=True,
            preexec_fn=lambda: fcntl.ioctl(0, termios.TIOCSCTTY, 0),
        ) as wrapper,
    ):
        os.close(terminal)
        try:
            assert screen.readline() == "ready [True, True, True]\n"
            # Stopped, the wrapper can only add its copy after the agent has taken the terminal's, so they cannot merge.
            wrapper.send_signal(signal.SIGSTOP)
            os.waitpid(wrapper.pid, os.WUNTRACED)
            os.write(keyboard, b"\x03")
            assert "SIGINT" in screen.readline()
            wrapper.send_signal(signal.SIGCONT)
            wrapper.send_signal(signal.SIGUSR1)
            assert screen.readline().removeprefix("^C") == "SIGUSR1\n"
        finally:
            wrapper.send_signal(signal.SIGCONT)
            wrapper.terminate()
    assert wrapper.returncode == 7
