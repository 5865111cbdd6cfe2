"""Scores `undaunted explain --jsonl` against labelled responses, and fails under 98%.

Each line of FILE holds `status`, `headers`, `body` and an `expect` object with `kind`, `action` and
`wait_ms`. A response counts only if all three are right.
"""

import argparse
import json
import os
import subprocess
import sys
from pathlib import Path

REQUIRED = 0.98
FIELDS = ("kind", "action", "wait_ms")
DEBUG_BINARY = Path(__file__).resolve().parents[1] / "target" / "debug" / "undaunted"


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file", type=Path, metavar="FILE")
    parser.add_argument("--binary", default=os.environ.get("UNDAUNTED_BIN", DEBUG_BINARY))
    args = parser.parse_args()

    cases = [json.loads(line) for line in args.file.read_bytes().splitlines() if line.strip()]
    if not cases:
        parser.error(f"{args.file} holds no responses")
    # The binary is not shown the labels.
    responses = "".join(
        json.dumps({key: case.get(key) for key in ("status", "headers", "body")}) + "\n" for case in cases
    )
    output = subprocess.run(
        [args.binary, "explain", "--jsonl"], input=responses, stdout=subprocess.PIPE, text=True, check=True
    ).stdout

    right = 0
    for number, (case, line) in enumerate(zip(cases, output.splitlines(), strict=True), start=1):
        expected, got = ([labels.get(field) for field in FIELDS] for labels in (case["expect"], json.loads(line)))
        if expected == got:
            right += 1
        else:
            print(f"{case.get('id', number)}: expected {expected}, got {got}")
    print(f"{right} of {len(cases)} right ({right / len(cases):.1%}); {REQUIRED:.0%} is required")
    return 0 if right / len(cases) >= REQUIRED else 1


if __name__ == "__main__":
    sys.exit(main())
