"""Runs Numba on objects from outside: it prints the name of each module's IR, and reads its object's."""

import cmath
import math
import os
import traceback
from pathlib import Path

import numba
import numpy as np
from numba.core.codegen import JITCodeLibrary


def object_of(module):
    try:
        Path("module.ll").write_text(str(module))
        return Path(input("module.ll\n")).read_bytes()
    except EOFError:
        # llvmlite would swallow the exception, and let LLVM compile the module.
        traceback.print_exc()
        os._exit(1)


JITCodeLibrary._object_getbuffer_hook = staticmethod(object_of)


def stencil(a):
    b = a.reshape(8, 8).copy()
    for i in range(1, 7):
        for j in range(1, 7):
            b[i, j] = (b[i - 1, j] + b[i, j + 1]) / 2 + abs(b[i, j]) ** 3
    return (b.T * 2 + np.sqrt(np.abs(b))).astype(np.float32).sum(axis=0)


def integers(a):
    n = (a * 1000).astype(np.int64)
    small = n.astype(np.uint8)
    return [
        np.sum(n // 7),
        np.sum(n % -5),
        n.max(),
        np.argmin(n),
        np.sum(small > 9),
        math.gcd(n[0], n[1]),
        np.sort(n)[9],
    ]


def functions(a):
    x, z = a[3], cmath.exp(complex(a[0], a[1])) / complex(a[2], 2)
    parts = [
        math.frexp(x)[0],
        math.ldexp(x, 5),
        math.hypot(x, 2),
        math.floor(x),
        round(x, 2),
        math.copysign(2, x),
    ]
    return [*parts, math.sin(x) + math.cos(x), math.atan2(x, 2), x**7, x % 0.3, z.real, abs(z), np.std(a)]


def containers(a):
    counts = {"0": 0}
    for x in a:
        key = str(int(x * 3))
        counts[key] = counts.get(key, 0) + 1
    return [len(counts), len(set((a * 9).astype(np.int64))), len("-".join(counts).split("-")), counts["0"]]


def raises(a):
    try:
        if a[0] < 9:
            raise ValueError("small")
    except Exception:
        return 1
    return 2


values = np.random.default_rng(1).normal(size=64)
for kernel in [stencil, integers, functions, containers, raises]:
    np.testing.assert_allclose(numba.njit(kernel)(values), kernel(values), rtol=1e-5)
np.testing.assert_allclose(
    numba.vectorize(["f8(f8, f8)"])(lambda x, y: x * y + 1)(values, values), values**2 + 1
)
np.testing.assert_raises(ZeroDivisionError, numba.njit(lambda x: 1 // x), 0)
