"""An `Executor` around reqwest, in the program checks/examples/conformance.rs."""

import json
from pathlib import Path

from fronts.base import Front, Lines, Result


class Rust(Front):
    title = "Rust"
    calls = frozenset({"model", "tool", "write"})
    options = frozenset({"retry_on", "rules", "key", "verify", "deduplicated", "name", "streamless"})

    @classmethod
    def vocabulary(cls):
        """An operation returns a value or an error, so it has no way to say that a value is suspect."""
        return super().vocabulary() - {"empty", "bad arguments"}

    def open(self):
        row, urls = self.row, [target.url for target in self.targets]
        setup = {"call": row.call, "policy": row.policy, "urls": urls, "store": self.store, **row.options}
        self.lines = Lines(self.start(Path(self.undaunted).with_name("examples") / "conformance", json.dumps(setup)))

    def call(self, amount):
        reply = self.lines.ask(amount=amount)
        return Result(reply["outcome"], reply["text"])
