"""What a successful call costs under `@resilient`, as a share of what it costs under tenacity.

Usage: python benchmarks/python_overhead.py, with an optimised build of the package installed.
Exits with 1 if a target is missed.
"""

import asyncio
import platform
import sys
from collections.abc import Awaitable, Callable
from statistics import median
from time import perf_counter

import tenacity
import undaunted

ROUNDS = 21
CALLS = 2000
TIMEOUT = 10

with_tenacity = tenacity.retry(stop=tenacity.stop_after_attempt(4), wait=tenacity.wait_random_exponential(0.5, 8))


def work(number: int) -> int:
    return number


async def async_work(number: int) -> int:
    return number


def time_sync(function: Callable[[int], int]) -> float:
    started = perf_counter()
    for number in range(CALLS):
        function(number)
    return (perf_counter() - started) / CALLS


def time_async(function: Callable[[int], Awaitable[int]]) -> float:
    async def calls() -> float:
        started = perf_counter()
        for number in range(CALLS):
            await function(number)
        # The loop's clearing of cancelled timers is part of the cost.
        await asyncio.sleep(0)
        return (perf_counter() - started) / CALLS

    return asyncio.run(calls())


def compare(label: str, ours: Callable[[], float], theirs: Callable[[], float], target: float) -> bool:
    # In turns, so that a busy moment slows both.
    rounds = [(ours(), theirs()) for _ in range(ROUNDS)]
    our_cost, their_cost = (median(costs) * 1e6 for costs in zip(*rounds, strict=True))
    ratio = our_cost / their_cost
    print(f"{label:<22}{our_cost:>8.2f} µs{their_cost:>9.2f} µs{ratio:>8.3f}{target:>8}")
    return ratio <= target


def main() -> int:
    ours, theirs = undaunted.resilient(work), with_tenacity(work)
    # Tenacity has no timeout to pay for.
    our_async, their_async = undaunted.resilient(async_work, timeout=TIMEOUT), with_tenacity(async_work)
    print(f"Python {platform.python_version()}; median of {ROUNDS} rounds of {CALLS} calls")
    print(f"{'':<22}{'undaunted':>11}{'tenacity':>12}{'ratio':>8}{'target':>8}")
    met = [
        compare("sync", lambda: time_sync(ours), lambda: time_sync(theirs), 0.1),
        compare("async, with a timeout", lambda: time_async(our_async), lambda: time_async(their_async), 0.2),
    ]
    return 0 if all(met) else 1


if __name__ == "__main__":
    sys.exit(main())
