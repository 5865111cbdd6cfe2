"""Times a million simulated calls, and a tenth as many agents beside it.

Usage: python benchmarks/simulator.py target/release/undaunted
"""

import subprocess
import sys
import time

# Each run makes 20 calls. The limits let every run finish, so that every call is made.
SCENARIOS = {
    "flaky": "",
    "outage": "--max-queue 100000",
    "rate-limit": "--max-queue 100000 --max-wait none --limit 1000 --burst 1000",
}


def seconds(binary: str, scenario: str, agents: int) -> float:
    """The best of three."""
    flags = f"--strategy undaunted --seeds 1 --agents {agents} --scenario {scenario} {SCENARIOS[scenario]}"
    times = []
    for _ in range(3):
        began = time.perf_counter()
        table = subprocess.check_output([binary, "simulate", *flags.split()], text=True)
        times.append(time.perf_counter() - began)
        if " 100.0% " not in table:
            sys.exit(f"some runs did not finish, so not every call was made:\n{table}")
    return min(times)


def main() -> None:
    for scenario in SCENARIOS:
        few, many = (seconds(sys.argv[1], scenario, agents) for agents in (5_000, 50_000))
        print(f"{scenario:10}  5,000 agents {few:.3f} s  50,000 agents {many:.3f} s  ratio {many / few:.1f}")


if __name__ == "__main__":
    main()
