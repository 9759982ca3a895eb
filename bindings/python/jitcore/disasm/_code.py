"""A compiled function, as its compiler describes it."""

from __future__ import annotations

import struct
from collections.abc import Sequence
from enum import IntEnum
from typing import NamedTuple

from .. import _abi
from .._convert import Bytes, Lent, as_bytes
from .._layout import layout, misfit


class Cpu(IntEnum):
    HOST = _abi.JITCORE_CPU_HOST
    X86_64 = _abi.JITCORE_CPU_X86_64
    AARCH64 = _abi.JITCORE_CPU_AARCH64
    WASM32 = _abi.JITCORE_CPU_WASM32


class PartKind(IntEnum):
    HOT = _abi.JITCORE_PART_HOT
    COLD = _abi.JITCORE_PART_COLD
    DATA = _abi.JITCORE_PART_DATA
    CONSTANT = _abi.JITCORE_PART_CONSTANT
    TABLE = _abi.JITCORE_PART_TABLE


class AnnotationKind(IntEnum):
    SYMBOL = _abi.JITCORE_ANNOTATION_SYMBOL
    NOTE = _abi.JITCORE_ANNOTATION_NOTE
    SAFEPOINT = _abi.JITCORE_ANNOTATION_SAFEPOINT


class Relocation(NamedTuple):
    """A place in a part that holds an address: of a symbol, or `target` itself, which may be any handle.

    `kind` is any number that the host chooses. `size` is needed only for a value in data.
    """

    offset: int
    target: int | str
    kind: int = 0
    addend: int = 0
    size: int = 0


class Part(NamedTuple):
    """Code or data that runs or is read at `address`. Tables are matched by `name`."""

    data: Bytes
    address: int = 0
    kind: PartKind = PartKind.HOT
    relocations: Sequence[Relocation] = ()
    name: str | None = None


class Annotation(NamedTuple):
    """Text for an address. It shows in listings, and plays no part in a comparison."""

    address: int
    text: str
    kind: AnnotationKind = AnnotationKind.NOTE
    size: int = 0


class Code(NamedTuple):
    """One function: exactly one hot part, and any others."""

    parts: Sequence[Part]
    cpu: Cpu = Cpu.HOST
    annotations: Sequence[Annotation] = ()


_RELOCATION = layout(_abi.JitcoreBufferRelocation, "offset size kind target addend symbol")
_PART = layout(_abi.JitcoreBufferPart, "kind address data len relocations relocation_count name")
_ANNOTATION = layout(_abi.JitcoreAnnotation, "kind address size text")
_CODE = layout(_abi.JitcoreCodeBuffer, "cpu parts part_count annotations annotation_count")


def pack_code(code: Code, lent: Lent) -> bytes:
    """A `JitcoreCodeBuffer`."""
    try:
        parts = [_pack_part(part, lent) for part in code.parts]
        notes = [
            _ANNOTATION.pack(kind, at, size, lent.text(text)) for at, text, kind, size in code.annotations
        ]
        return _CODE.pack(
            code.cpu, lent.data(b"".join(parts)), len(parts), lent.data(b"".join(notes)), len(notes)
        )
    except struct.error as error:
        raise misfit("the code", error) from None


def _pack_part(part: Part, lent: Lent) -> bytes:
    data, pack = as_bytes(part.data), _RELOCATION.pack
    relocations = [
        pack(offset, size, kind, 0, addend, lent.text(target))
        if isinstance(target, str)
        else pack(offset, size, kind, target, addend, 0)
        for offset, target, kind, addend, size in part.relocations
    ]
    table, name = lent.data(b"".join(relocations)), lent.text(part.name)
    return _PART.pack(part.kind, part.address, lent.data(data), len(data), table, len(relocations), name)
