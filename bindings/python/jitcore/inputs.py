"""What a library is linked from."""

from __future__ import annotations

import os
from typing import Any

from . import _abi
from ._convert import BYTES_HEADER, Bytes, as_bytes, encode, encode_path
from ._layout import layout

_pack = layout(_abi.JitcoreInput, "kind data len label").pack


class Input:
    """Make one with a static method. A `label` names the input in messages."""

    __slots__ = ("_data", "_kind", "_label", "_packed")

    def __init__(self, kind: int, data: bytes, label: bytes | None = None) -> None:
        if type(data) is not bytes or not (label is None or type(label) is bytes):
            raise TypeError("make an Input with one of its static methods")
        self._kind, self._data, self._label = kind, data, label
        self._packed = _pack(
            kind, id(data) + BYTES_HEADER, len(data), id(label) + BYTES_HEADER if label else 0
        )

    def __reduce__(self) -> tuple[Any, ...]:
        return Input, (self._kind, self._data, self._label)

    def __repr__(self) -> str:
        return f"<Input of {len(self._data)} bytes>"

    @staticmethod
    def ir(source: object, label: str | None = None) -> Input:
        """LLVM IR: text, bitcode, or anything whose `str` is IR, such as an llvmlite module."""
        return Input(_abi.JITCORE_INPUT_IR, source_bytes(source), encode(label) if label else None)

    @staticmethod
    def assembly(source: str | Bytes, label: str | None = None) -> Input:
        """Assembly for this CPU, in GNU syntax."""
        return Input(_abi.JITCORE_INPUT_ASSEMBLY, source_bytes(source), encode(label) if label else None)

    @staticmethod
    def compiled(data: Bytes, label: str | None = None) -> Input:
        """The bytes of an ELF object or an archive."""
        return Input(_abi.JITCORE_INPUT_OBJECT, as_bytes(data), encode(label) if label else None)

    @staticmethod
    def file(path: str | os.PathLike[str]) -> Input:
        """An object, an archive, a shared library, or a `.ll`, `.bc` or `.s` file; or a soname."""
        return Input(_abi.JITCORE_INPUT_FILE, encode_path(path))

    @staticmethod
    def library(name: str) -> Input:
        """A live library of the same engine, to link against and keep alive."""
        return Input(_abi.JITCORE_INPUT_LIBRARY, encode(name))

    @staticmethod
    def process() -> Input:
        """Lets the code see the symbols of the process."""
        return _PROCESS


def not_an_input(value: object) -> TypeError:
    return TypeError(f"an input must be an Input, such as Input.file(path), not {type(value).__name__}")


def source_bytes(source: object) -> bytes:
    return as_bytes(source) if isinstance(source, Bytes) else str(source).encode()


_PROCESS = Input(_abi.JITCORE_INPUT_PROCESS, b"")
