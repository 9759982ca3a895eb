"""What a block is published from."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from enum import IntEnum
from typing import Any, NamedTuple

from .. import _abi
from .._convert import Bytes, Lent, address_of, as_bytes
from .._layout import layout, pack_all
from ..library import Library
from ._state import Member, Runnable, State

OUTLINED = _abi.JITCORE_OUTLINED
"""A position in a block is an offset into its inline bytes, or this plus one into its outlined bytes."""


class Own(NamedTuple):
    """As a target, a position in the same block."""

    position: int


class Data(NamedTuple):
    """As a target, an offset into the same block's writable data."""

    offset: int


class Roots(NamedTuple):
    """64-bit references: offsets from the frame pointer, and a bit for each register by its number."""

    slots: Sequence[int] = ()
    registers: int = 0


Target = Any
"""An `Own`, `Data`, `Block`, `Stub` or `Counter`; `(library, symbol)`; an address; or a ctypes object."""


class ReferenceKind(IntEnum):
    """Eight bytes; a branch that must reach, or may use a veneer; a PC-relative address; a table's entry."""

    ABSOLUTE = _abi.JITCORE_REFERENCE_ABSOLUTE
    BRANCH = _abi.JITCORE_REFERENCE_BRANCH
    CALL = _abi.JITCORE_REFERENCE_CALL
    RELATIVE = _abi.JITCORE_REFERENCE_RELATIVE
    TABLE_ENTRY = _abi.JITCORE_REFERENCE_TABLE_ENTRY


class Reference(NamedTuple):
    """The field at the position `at`, which jitcore points at `target`."""

    at: int
    kind: ReferenceKind
    target: Target
    addend: int = 0


class ResumePoint(NamedTuple):
    """The no-op at the position `at`, which leads to `exit` once the block is invalid."""

    at: int
    exit: Target


class Part(NamedTuple):
    """Bytes that end in an `.eh_frame` table of `unwind_size`, or have a stack map or an alignment."""

    code: Bytes
    unwind_size: int = 0
    stack_map: Bytes | None = None
    alignment: int = 0


def target_fields(name: str) -> str:
    return f"{name}.kind {name}.value {name}.library {name}.symbol"


def _part_fields(name: str) -> str:
    return f"{name}.data {name}.len {name}.unwind_len {name}.stack_map {name}.stack_map_len"


CODE = layout(
    _abi.JitcoreCode,
    f"size {_part_fields('inline_part')} {_part_fields('outlined_part')} {target_fields('exit')}"
    " references reference_count resume_points resume_point_count objects object_count"
    " owner bytecode_start bytecode_end version name stack_map_format"
    " source_file lines line_count patchable patchable_count safepoints safepoint_count data data_len"
    " inline_alignment outlined_alignment data_alignment flags",
)
# What most blocks have.
USUAL_CODE = layout(
    _abi.JitcoreCode,
    f"size inline_part.data inline_part.len {target_fields('exit')} references reference_count",
)
_REFERENCE = layout(_abi.JitcoreReference, f"at kind {target_fields('target')} addend")
_LINE = layout(_abi.JitcoreSourceLine, "at line")
_PATCHABLE = layout(_abi.JitcorePatchable, "at width")
_SAFEPOINT = layout(_abi.JitcoreBlockSafepoint, "at root_registers root_slots root_slot_count")
TARGET = layout(_abi.JitcoreTarget, "kind value library symbol")
_RESUME_POINT = layout(_abi.JitcoreResumePoint, f"at {target_fields('exit')}")


class Packer(Lent):
    """Gives the fields of structs for one call. `kept` gathers what must live as long as the code does."""

    __slots__ = ("kept", "state")

    def __init__(self, state: State) -> None:
        self.state = state
        self.kept: list[object] = []

    def part(self, part: Bytes | Part) -> tuple[int, int, int, int, int]:
        if not isinstance(part, Part):
            code = as_bytes(part)
            return self.data(code) if code else 0, len(code), 0, 0, 0
        code, stack_map = as_bytes(part.code), as_bytes(part.stack_map or b"")
        return (
            self.data(code),
            len(code),
            part.unwind_size,
            self.data(stack_map) if stack_map else 0,
            len(stack_map),
        )

    def target(self, target: Target) -> tuple[int, int, int, int]:
        if type(target) is int:
            return _abi.JITCORE_TARGET_ADDRESS, target, 0, 0
        if target is None:
            return _abi.JITCORE_TARGET_NONE, 0, 0, 0
        if isinstance(target, Runnable):
            return target._target_kind, target._id_in(self.state), 0, 0
        if isinstance(target, Own):
            return _abi.JITCORE_TARGET_OWN, target.position, 0, 0
        if isinstance(target, Data):
            return _abi.JITCORE_TARGET_DATA, target.offset, 0, 0
        if isinstance(target, tuple) and isinstance(target[0], Library):
            library, symbol = target
            owner = library._live()
            (self if owner.keeps is None else self.kept).append(owner)
            return _abi.JITCORE_TARGET_SYMBOL, 0, owner.pointer, self.text(symbol)
        if not (isinstance(target, Member) and target._state.keeper is self.state.keeper):
            self.kept.append(target)
        return _abi.JITCORE_TARGET_ADDRESS, address_of(target, "a target"), 0, 0

    def references(self, references: Iterable[Reference]) -> tuple[int, int]:
        rows = []
        for at, kind, to, addend in references:
            if isinstance(to, Runnable) and to._state.keeper is self.state.keeper:
                rows.append(_REFERENCE.pack(at, kind, to._target_kind, to._id, 0, 0, addend))
            else:
                rows.append(_REFERENCE.pack(at, kind, *self.target(to), addend))
        return self.data(b"".join(rows)), len(rows)

    def resume_points(self, points: Iterable[ResumePoint]) -> tuple[int, int]:
        rows = [_RESUME_POINT.pack(at, *self.target(exit)) for at, exit in points]
        return self.data(b"".join(rows)), len(rows)

    def lines(self, lines: Mapping[int, int]) -> tuple[int, int]:
        return self.data(b"".join(map(_LINE.pack, lines, lines.values()))), len(lines)

    def patchable(self, widths: Mapping[int, int]) -> tuple[int, int]:
        return self.data(b"".join(map(_PATCHABLE.pack, widths, widths.values()))), len(widths)

    def slots(self, roots: Roots) -> tuple[int, int]:
        return self.data(pack_all("i", roots.slots, "slots")), len(roots.slots)

    def safepoints(self, points: Mapping[int, Roots]) -> tuple[int, int]:
        rows = [_SAFEPOINT.pack(at, roots.registers, *self.slots(roots)) for at, roots in points.items()]
        return self.data(b"".join(rows)), len(rows)
