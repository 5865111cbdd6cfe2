"""The rows of scenarios.toml, one for each sort of call that an entry names."""

from dataclasses import dataclass, field
from pathlib import Path

import tomllib

QUICK = {"max_retries": 2, "initial_delay": "5ms", "jitter": "none"}


@dataclass(frozen=True)
class Row:
    feature: str
    name: str
    call: str
    scripts: list
    policy: dict
    expect: dict
    options: dict = field(default_factory=dict)
    calls: int = 1
    callers: int = 0

    @property
    def is_model(self):
        return self.call in ("model", "stream")

    def replies(self):
        """The name of every reply, and of every piece of a stream, that it needs a target to know."""
        for script in self.scripts:
            for reply in script:
                yield from reply if isinstance(reply, list) else [reply] if isinstance(reply, str) else []


def read_rows():
    table = tomllib.loads(Path(__file__).with_name("scenarios.toml").read_text(encoding="utf-8"))
    for feature, entries in table.items():
        for name, entry in entries.items():
            scripts = [entry.pop(target) for target in "abc" if target in entry]
            policy = {**({} if entry.pop("preset", False) else QUICK), **entry.pop("policy", {})}
            for call in entry.pop("call"):
                yield Row(feature, name, call, scripts, policy, **entry)


ROWS = list(read_rows())
