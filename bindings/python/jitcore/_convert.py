"""Python's values as C's. ctypes would silently cut a name at a NUL, and wrap a number that does not fit."""

import operator
import os
from ctypes import c_char


def encode(name: str) -> bytes:
    if "\0" in name:
        raise ValueError(f"{name!r} holds a NUL")
    return name.encode("utf-8", "surrogateescape")


def decode(name: bytes) -> str:
    return name.decode("utf-8", "surrogateescape")


def encode_path(path: str | os.PathLike[str]) -> bytes:
    return encode(decode(os.fsencode(path)))


def unsigned(number: int, what: str) -> int:
    if not 0 <= (number := operator.index(number)) < 1 << 64:
        raise ValueError(f"{what} is {number}, which is not an unsigned 64-bit number")
    return number


def borrow(address: int | None, size: int) -> memoryview:
    """C's memory, not copied. It must not be used once its owner has gone."""
    return memoryview((c_char * size).from_address(address or 0) if size else b"").cast("B")
