"""Python's values as C's. ctypes would silently cut a name at a NUL, and wrap a number that does not fit."""

import ctypes
import operator
import os
import sys
from typing import Any

Bytes = bytes | bytearray | memoryview

# All of memory, indexed by address. Slicing it is far quicker than making a ctypes array for each length.
MEMORY = memoryview((ctypes.c_char * sys.maxsize).from_address(0)).cast("B")

# Likewise, as an array of `char *`.
_TEXTS = (ctypes.c_char_p * (sys.maxsize // 8)).from_address(0)

# How far into a `bytes` object its contents are.
BYTES_HEADER = (ctypes.cast(ctypes.c_char_p(b"?"), ctypes.c_void_p).value or 0) - id(b"?")


class Placed:
    """Something in a code cache. It stands for its address, and keeps the cache alive."""

    __slots__ = ()
    reaches_stubs = True

    @property
    def address(self) -> int:
        raise NotImplementedError


def encode(name: str) -> bytes:
    if "\0" in name:
        raise ValueError(f"{name!r} holds a NUL")
    return name.encode("utf-8", "surrogateescape")


def decode(name: bytes) -> str:
    return name.decode("utf-8", "surrogateescape")


def encode_path(path: str | os.PathLike[str]) -> bytes:
    return encode(decode(os.fsencode(path)))


def unsigned(number: int, what: str, bits: int = 64) -> int:
    if (number := operator.index(number)) >> bits:
        raise ValueError(f"{what} is {number}, which is not an unsigned {bits}-bit number")
    return number


def as_bytes(data: Bytes) -> bytes:
    """Unlike `bytes`, it does not take a number to mean that many zeros."""
    return data if type(data) is bytes else memoryview(data).tobytes()


def address_of(value: Any, what: str) -> int:
    """Of a ctypes function or variable, or of what a ctypes pointer points to. A number is itself."""
    if type(value) is int and not value >> 64:
        return value
    if hasattr(value, "__index__"):
        return unsigned(value, what)
    if isinstance(value, Placed):
        return value.address
    if hasattr(value, "restype") or isinstance(value, ctypes._Pointer | ctypes.c_void_p | ctypes.c_char_p):
        return ctypes.cast(value, ctypes.c_void_p).value or 0
    try:
        return ctypes.addressof(value)
    except TypeError:
        hint = "; wrap it in a ctypes.CFUNCTYPE" * callable(value)
        raise TypeError(
            f"{what} must be a number or a ctypes object, not {type(value).__name__}{hint}"
        ) from None


class Lent(list[object]):
    """Holds what packed structs point to. It must outlive the call that reads them."""

    __slots__ = ()

    def data(self, data: bytes) -> int:
        self.append(data)
        return id(data) + BYTES_HEADER

    def text(self, text: str | None) -> int:
        return 0 if text is None else self.data(encode(text))


def borrow(address: int | None, size: int) -> memoryview:
    """C's memory, not copied. It must not be used once its owner has gone."""
    start = address or 0
    return MEMORY[start : start + size]


def text_at(address: int) -> str:
    return (ctypes.c_char_p(address).value or b"").decode("utf-8", "surrogateescape")


def texts_at(address: int, count: int, stride: int) -> list[str]:
    """From `count` pointers that lie `stride` bytes apart. None may be null."""
    texts: Any = _TEXTS[address // 8 : (address + count * stride) // 8 : stride // 8]
    return decode(b"\0".join(texts)).split("\0") if count else []
