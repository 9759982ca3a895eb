"""Surviving an exception from a signal handler, such as `KeyboardInterrupt`.

CPython runs a handler as a Python function starts, after a call into C, and when a loop repeats; 3.10 also
runs one at any jump that is taken. Other statements are never parted, and this package relies on that to hand
resources over.
"""

import functools
import sys
from collections.abc import Callable
from types import CodeType
from typing import TypeVar

_Function = TypeVar("_Function", bound=Callable[..., object])


def catches_from_entry(function: _Function) -> _Function:
    """Makes the `try` that opens a function also catch what a handler raises as the function starts.

    It is for callbacks and finalisers. C calls them, so they have no caller that could catch it.
    """
    function.__code__ = _widen_first_try(function.__code__)
    return function


@functools.cache
def _widen_first_try(code: CodeType) -> CodeType:
    # Python 3.10 runs no handler just before a `try`.
    if sys.version_info >= (3, 11):
        # An entry begins with its start and its length, six bits to a byte. Bit 7 marks its first byte.
        table = code.co_exceptiontable
        end = table[0] - 0x80 + table[1]
        assert end < 64, "the `try` must be short"
        code = code.replace(co_exceptiontable=bytes([0x80, end]) + table[2:])
    return code
