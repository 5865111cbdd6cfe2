"""Follows a part of the manual as its reader would.

A code block whose first line is a comment with a file's name is saved under that name. In a `console` block, each line
that begins with `$ ` is a command, and the lines below it are what it must print, where `...` stands for anything.
"""

import contextlib
import os
import re
import signal
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parents[2]
BLOCK = re.compile(r"^```([\w,]+)\n(.*?)^```", re.MULTILINE | re.DOTALL)
ID = re.compile(r"[0-9a-f]{8}-[0-9a-f-]{27}")
TIME = re.compile(r"\d{4}-\d\d-\d\dT[\d:.]+Z|\d+(\.\d+)? ?m?s\b")
STATUS_LINE = re.compile(r"^undaunted: .* next try in .*\n", re.MULTILINE)
"""Whether and where this line appears depends on timing, so it is not compared."""
PROVIDERS = {"OPENAI_BASE_URL": "/v1", "ANTHROPIC_BASE_URL": "", "GOOGLE_GEMINI_BASE_URL": ""}


def section(page, heading):
    _, text = (ROOT / "docs" / page).read_text(encoding="utf-8").split(f"\n## {heading}\n")
    return text.split("\n## ")[0]


def is_shown(expected, printed):
    """Whether `printed` is what the manual shows as `expected`, apart from times and durations."""
    parts = re.split(r"^\.\.\.\n|\.\.\.", TIME.sub("#", expected), flags=re.MULTILINE)
    return bool(re.fullmatch(".*".join(map(re.escape, parts)), TIME.sub("#", printed), re.DOTALL))


class Reader(contextlib.ExitStack):
    """Has a terminal in `folder`. Whatever is meant for another host goes to the test's server at `elsewhere`."""

    def __init__(self, folder, undaunted, elsewhere):
        super().__init__()
        self.folder = folder
        self.replacements = {}
        """What the test puts in place of the manual's addresses and ids."""
        self.exports = []
        self.printed = []
        programs = [folder, Path(undaunted).parent, Path(sys.executable).parent, os.environ["PATH"]]
        self.environment = {
            "PATH": os.pathsep.join(map(str, programs)),
            "PYTHONPATH": os.environ.get("PYTHONPATH", ""),
            "HOME": str(folder),
            "HTTPS_PROXY": elsewhere,
            "OPENAI_AGENTS_DISABLE_TRACING": "1",
            "OPENAI_API_KEY": "openai-key",
            "ANTHROPIC_API_KEY": "anthropic-key",
            "GOOGLE_API_KEY": "google-key",
            "OPENROUTER_API_KEY": "openrouter-key",
            **{name: elsewhere + path for name, path in PROVIDERS.items()},
        }

    def follow(self, text):
        for language, block in BLOCK.findall(text):
            if name := re.match(r"# ([\w.]+\.\w+)\n", block):
                self.save(name[1], block)
            elif language == "console":
                for command, expected in re.findall(r"^\$ (.*)\n((?:(?!\$ ).*\n)*)", block, re.MULTILINE):
                    self.type(command, expected)

    def save(self, name, text):
        (self.folder / name).write_text(self._replaced(text), encoding="utf-8")

    def type(self, command, expected):
        if command.startswith("cd "):
            self.folder /= command.removeprefix("cd ")
            return
        if command.startswith("export "):
            return self.exports.append(command)
        if command.endswith(" &"):
            return self._start_server(command.removesuffix(" &"), expected)
        process = self.start(command)
        printed = STATUS_LINE.sub("", process.communicate()[0])
        self.replacements.update(zip(ID.findall(expected), ID.findall(printed), strict=False))
        assert is_shown(self._replaced(STATUS_LINE.sub("", expected)), printed), f"$ {command}\n{printed}"
        shows_failure = re.search(r"^Traceback|\b[1-9]\d* failed;", expected, re.MULTILINE)
        assert (process.returncode != 0) == bool(shows_failure), f"$ {command}\n{printed}"
        self.printed.append(printed)

    def start(self, command):
        process = subprocess.Popen(
            ["bash", "-ec", self._replaced("\n".join([*self.exports, command]))],
            cwd=self.folder,
            env=self.environment,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            start_new_session=True,
        )
        self.enter_context(process)
        self.callback(_stop, process)
        return process

    def _start_server(self, command, expected):
        """The server takes a free port, which from then on stands for the one in the manual."""
        port = re.search(r"127\.0\.0\.1:(\d+)", expected)[1]
        printed = self.start(command.replace(port, "0")).stdout.readline()
        address = re.search(r"127\.0\.0\.1:\d+", printed)
        assert address, printed
        self.replacements[f"127.0.0.1:{port}"] = address[0]
        assert printed == self._replaced(expected)

    def _replaced(self, text):
        for old, new in self.replacements.items():
            text = text.replace(old, new)
        return text


def _stop(process):
    if process.poll() is None:
        os.killpg(process.pid, signal.SIGKILL)
