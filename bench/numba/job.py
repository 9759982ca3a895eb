"""One first compile in Numba, on the engine that is named. It prints its results and CPU times as JSON."""

import functools
import json
import sys
import time
from pathlib import Path

import numba
import numpy as np
from numba.core import codegen

ENGINE_METHODS = ("add_module", "finalize_object", "get_function_address", "get_global_value_address")


def cpu_time() -> float:
    """In seconds, with that of LLVM's helper process."""
    children = Path("/proc/thread-self/children").read_text().split()
    nanoseconds = (int(Path(f"/proc/{child}/schedstat").read_text().split()[0]) for child in children)
    return time.process_time() + sum(nanoseconds) / 1e9


def mandelbrot(size):
    image = np.zeros((size, size), np.int64)
    for row in range(size):
        for column in range(size):
            c, z = complex(3 * column / size - 2, 2 * row / size - 1), 0j
            while image[row, column] < 100 and abs(z) < 2:
                z = z * z + c
                image[row, column] += 1
    return image.sum()


def statistics(size):
    values = np.sin(np.arange(size * size) * 0.1)
    return np.sort(values)[size] + values.std() + np.cumsum(values).max()


def histogram(size):
    counts = {0: 0}
    for index in range(size * size):
        key = index * index % 1009
        counts[key] = counts.get(key, 0) + 1
    return max([count for count in counts.values()])


def main() -> None:
    in_engine = 0.0

    def timed(method):
        @functools.wraps(method)
        def call(*arguments):
            nonlocal in_engine
            start = cpu_time()
            result = method(*arguments)
            middle = cpu_time()
            # Reading the clock takes time too.
            in_engine += middle - start - (cpu_time() - middle)
            return result

        return call

    start = cpu_time()
    if sys.argv[1] == "jitcore":
        import jitcore

        jitcore.use_in_numba()
    for name in ENGINE_METHODS:
        setattr(codegen.JitEngine, name, timed(getattr(codegen.JitEngine, name)))
    functions = [numba.njit(function) for function in (mandelbrot, statistics, histogram)]
    results = [function(10) for function in functions]
    compiled = cpu_time()
    results += [function(500) for function in functions]
    times = {"engine": in_engine, "whole": compiled - start, "run": cpu_time() - compiled}
    print(json.dumps({"results": results, **times}))


main()
