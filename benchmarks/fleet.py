"""Measures proxies that share one Redis beside a proxy on its own, all on loopback.

Needs Linux, redis-server, nginx and wrk. Usage: benchmarks/fleet.py [BINARY]
The exit code is 1 if a target is missed.
"""

import statistics
import sys
import tempfile
import time
from pathlib import Path

sys.path.append(str(Path(__file__).parent.parent / "tests" / "fleet"))

from fleet_parts import Provider, Redis, failed_requests_in_an_outage, fleet, until
from proxy import instant_provider, requests_a_second, undaunted, verdict

ROUNDS = 5


def outage(binary: str, folder: Path, store: str, processes: int) -> int:
    """Failed requests when 40 callers meet an outage that lasts for five probes."""
    with Provider() as provider, fleet(processes, binary, folder, provider, store, "") as proxies:
        return len(failed_requests_in_an_outage(proxies, provider, callers=40, probes=5))


def pause(binary: str, folder: Path, store: str) -> float:
    """Seconds from a run of 429s to one proxy until three others have been seen to hold."""
    with Provider() as provider, fleet(4, binary, folder, provider, store, "max_retries = 0") as proxies:
        provider.answer(429, {"retry-after": 10})
        for _ in range(3):
            proxies[0].chat()
        until(lambda: all(proxy.gate()["paused_for_ms"] for proxy in proxies[1:]), "the pause to spread")
        return time.monotonic() - provider.times(429)[-1]


def throughput(binary: str, store: str) -> float:
    """The median, over alternating rounds, of the rate with Redis as a share of the rate without."""
    with (
        instant_provider() as provider,
        undaunted(binary, provider) as (alone, _),
        undaunted(binary, provider, "--store", store) as (shared, _),
    ):
        return statistics.median(requests_a_second(shared, 2) / requests_a_second(alone, 2) for _ in range(ROUNDS))


def main() -> int:
    binary = sys.argv[1] if len(sys.argv) > 1 else "target/release/undaunted"
    with tempfile.TemporaryDirectory() as name, Redis(name) as redis:
        folder = Path(name)
        one, four = outage(binary, folder, str(folder / "ledger.db"), 1), outage(binary, folder, redis.url, 4)
        # Each in a database of its own, so that no round's proxies meet the last one's gate.
        slowest = max(pause(binary, folder, f"{redis.url}/{database + 1}") for database in range(ROUNDS))
        share = throughput(binary, redis.url)
    return verdict(
        (
            four <= 1.5 * one,
            f"{four} failed requests from four processes to one's {one}: {four / one:.2f} (at most 1.5)",
        ),
        (slowest <= 0.25, f"a pause held the others within {slowest * 1e3:.0f} ms (250)"),
        (share >= 0.9, f"{share:.2f} of the requests a second without Redis (at least 0.9)"),
    )


if __name__ == "__main__":
    sys.exit(main())
