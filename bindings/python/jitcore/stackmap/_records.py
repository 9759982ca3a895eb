"""The values that a map holds."""

from __future__ import annotations

from enum import IntEnum
from typing import Any, NamedTuple

from .. import _abi
from .._layout import layout, make, members

REGISTER_SP = _abi.JITCORE_REGISTER_SP
"""In place of a DWARF register number: the stack pointer of a Wasmtime frame."""


class Format(IntEnum):
    WASMTIME = _abi.JITCORE_STACK_MAP_WASMTIME
    LLVM = _abi.JITCORE_STACK_MAP_LLVM


class RootKind(IntEnum):
    REFERENCE = _abi.JITCORE_ROOT_REFERENCE
    DERIVED = _abi.JITCORE_ROOT_DERIVED
    ALLOCA = _abi.JITCORE_ROOT_ALLOCA


class LocationKind(IntEnum):
    REGISTER = _abi.JITCORE_LOCATION_REGISTER
    DIRECT = _abi.JITCORE_LOCATION_DIRECT
    INDIRECT = _abi.JITCORE_LOCATION_INDIRECT
    CONSTANT = _abi.JITCORE_LOCATION_CONSTANT
    CONSTANT_INDEX = _abi.JITCORE_LOCATION_CONSTANT_INDEX


class Place(NamedTuple):
    """A register, or the memory at a register plus `offset`."""

    kind: LocationKind
    register: int
    offset: int


class Root(NamedTuple):
    """`base` is the same place, unless the root is derived. `width` is in bytes."""

    place: Place
    base: Place
    width: int
    kind: RootKind


class Location(NamedTuple):
    """A value of an LLVM record. `value` is an offset or a constant."""

    kind: LocationKind
    size: int
    register: int
    value: int


class Statepoint(NamedTuple):
    """How a statepoint's locations divide: three constants, deopt values, (base, derived) pairs, allocas."""

    calling_convention: int
    flags: int
    deopt_count: int
    pair_count: int
    alloca_count: int


ROOT_KINDS = members(RootKind)
ROOT = layout(
    _abi.JitcoreRoot,
    "place.kind place.dwarf_register place.offset base.kind base.dwarf_register base.offset width kind",
)
LOCATION = layout(_abi.JitcoreLocation, "kind size dwarf_register value")
STATEPOINT = layout(_abi.JitcoreStatepoint, " ".join(Statepoint._fields))
_LOCATION_KINDS = members(LocationKind)


def root_of(row: Any) -> Root:
    kind, register, offset, base_kind, base_register, base_offset, width, root_kind = row
    place = make(Place, (_LOCATION_KINDS[kind], register, offset))
    base = make(Place, (_LOCATION_KINDS[base_kind], base_register, base_offset))
    return make(Root, (place, base, width, ROOT_KINDS[root_kind]))


def location_of(row: Any) -> Location:
    kind, size, register, value = row
    return make(Location, (_LOCATION_KINDS[kind], size, register, value))
