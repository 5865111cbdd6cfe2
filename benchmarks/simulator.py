"""Times a million simulated calls, and a tenth as many agents beside it.

Usage: python benchmarks/simulator.py target/release/undaunted
"""

import statistics
import subprocess
import sys
import time

ROUNDS = 15
# Each run makes 20 calls. The limits let every run finish, so that every call is made.
SCENARIOS = {
    "flaky": "",
    "outage": "--max-queue 100000",
    "rate-limit": "--max-queue 100000 --max-wait none --limit 1000 --burst 1000",
}


def seconds(binary: str, scenario: str, agents: int) -> float:
    flags = f"--strategy undaunted --seeds 1 --agents {agents} --scenario {scenario} {SCENARIOS[scenario]}"
    began = time.perf_counter()
    table = subprocess.check_output([binary, "simulate", *flags.split()], text=True)
    elapsed = time.perf_counter() - began
    if " 100.0% " not in table:
        sys.exit(f"some runs did not finish, so not every call was made:\n{table}")
    return elapsed


def main() -> None:
    for scenario in SCENARIOS:
        rounds = [[seconds(sys.argv[1], scenario, agents) for agents in (5_000, 50_000)] for _ in range(ROUNDS)]
        few, many = (statistics.median(column) for column in zip(*rounds, strict=True))
        # Within a round, since the machine's own speed drifts from one to the next.
        ratio = statistics.median(many / few for few, many in rounds)
        print(f"{scenario:10}  5,000 agents {few:.3f} s  50,000 agents {many:.3f} s  ratio {ratio:.1f}")


if __name__ == "__main__":
    main()
