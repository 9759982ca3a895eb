"""What a library is linked from."""

from __future__ import annotations

import os
from typing import NamedTuple

from . import _abi
from ._convert import Bytes, as_bytes, encode, encode_path


class Input(NamedTuple):
    """Make one with a static method. A `label` names the input in messages."""

    kind: int
    data: bytes
    size: int
    label: bytes | None

    @staticmethod
    def ir(source: object, label: str | None = None) -> Input:
        """LLVM IR: text, bitcode, or anything whose `str` is IR, such as an llvmlite module."""
        return _make(_abi.JITCORE_INPUT_IR, source_bytes(source), label)

    @staticmethod
    def assembly(source: str | Bytes, label: str | None = None) -> Input:
        """Assembly for this CPU, in GNU syntax."""
        return _make(_abi.JITCORE_INPUT_ASSEMBLY, source_bytes(source), label)

    @staticmethod
    def compiled(data: Bytes, label: str | None = None) -> Input:
        """The bytes of an ELF object or an archive."""
        return _make(_abi.JITCORE_INPUT_OBJECT, as_bytes(data), label)

    @staticmethod
    def file(path: str | os.PathLike[str]) -> Input:
        """An object, an archive, a shared library, or a `.ll`, `.bc` or `.s` file; or a soname."""
        return _make(_abi.JITCORE_INPUT_FILE, encode_path(path), None)

    @staticmethod
    def library(name: str) -> Input:
        """A live library of the same engine, to link against and keep alive."""
        return _make(_abi.JITCORE_INPUT_LIBRARY, encode(name), None)

    @staticmethod
    def process() -> Input:
        """Lets the code see the symbols of the process."""
        return _make(_abi.JITCORE_INPUT_PROCESS, b"", None)


def source_bytes(source: object) -> bytes:
    return bytes(source) if isinstance(source, Bytes) else str(source).encode()


def _make(kind: int, data: bytes, label: str | None) -> Input:
    return Input(kind, data, len(data), None if label is None else encode(label))
