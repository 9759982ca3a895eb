"""Timing and inputs that the benchmarks share."""

import itertools
import statistics
import subprocess
import time
from collections.abc import Callable

ROUNDS = 7

Work = Callable[[], object]


def medians(works: list[Work], seconds: float) -> list[float]:
    """Microseconds for a call of each. They take turns, so that the machine's drift touches all alike."""
    samples: list[list[float]] = [[] for _ in works]
    for _, (work, times) in itertools.product(range(ROUNDS), zip(works, samples, strict=True)):
        work()
        calls, start = 0, time.perf_counter()
        while (elapsed := time.perf_counter() - start) < seconds / ROUNDS / len(works):
            work()
            calls += 1
        times.append(elapsed / calls * 1e6)
    return [statistics.median(times) for times in samples]


def compile_c(source: str, *flags: str) -> bytes:
    command = ["clang-22", "-O1", "-fPIC", *flags, "-c", "-xc", "-", "-o", "-"]
    return subprocess.run(command, input=source.encode(), stdout=subprocess.PIPE, check=True).stdout
