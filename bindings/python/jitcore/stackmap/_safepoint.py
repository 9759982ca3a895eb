"""What a map says about one place in the code."""

from __future__ import annotations

import ctypes
import functools
import struct
from collections.abc import Iterator
from enum import IntEnum
from typing import Any, NamedTuple

from .._abi import stackmap as _abi
from .._convert import unsigned
from .._errors import Error
from .._handle import Handle
from .._layout import layout, listed, make, members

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


SAFEPOINT_FIELDS = "map address frame_size id function index kind"
SAFEPOINT = layout(_abi.JitcoreSafepoint, SAFEPOINT_FIELDS)
ROOT_KINDS = members(RootKind)
_ROOT = layout(
    _abi.JitcoreRoot,
    "place.kind place.dwarf_register place.offset base.kind base.dwarf_register base.offset width kind",
)
_LOCATION = layout(_abi.JitcoreLocation, "kind size dwarf_register value")
_STATEPOINT = layout(_abi.JitcoreStatepoint, " ".join(Statepoint._fields))
_WORD = struct.Struct("=Q")
_LOCATION_KINDS = members(LocationKind)
_FORMATS = {_abi.JITCORE_SAFEPOINT_WASMTIME: Format.WASMTIME, _abi.JITCORE_SAFEPOINT_LLVM: Format.LLVM}


class Safepoint:
    """Its methods read its map, so they fail once the map is closed or its code is unloaded."""

    __slots__ = ("_map", "_row")

    def __init__(self, row: tuple[int, ...], map: Handle | None) -> None:
        self._row = row
        self._map = map

    @property
    def address(self) -> int:
        """For a call, the return address. For a patchpoint, where it starts."""
        return self._row[1]

    @property
    def frame_size(self) -> int | None:
        """`None` if it varies."""
        return None if self._row[2] == _abi.JITCORE_FRAME_SIZE_VARIABLE else self._row[2]

    @property
    def id(self) -> int:
        """Of an LLVM record."""
        return self._row[3]

    @property
    def function(self) -> int:
        """The address of an LLVM record's function."""
        return self._row[4]

    @property
    def index(self) -> int:
        return self._row[5]

    @property
    def format(self) -> Format:
        return _FORMATS[self._row[6]]

    def roots(self) -> list[Root]:
        """Each place once, in either format."""
        return [*map(_root, self._list(_abi.jitcore_safepoint_roots, _abi.JitcoreRoot, _ROOT))]

    def sp(self, fp: int) -> int:
        """Wasmtime: the stack pointer of a frame that has this frame pointer."""
        self._require(Format.WASMTIME)
        _map, packed = self._borrow()
        return int(_abi.jitcore_safepoint_sp(packed, unsigned(fp, "fp")))

    def slots(self, sp: int = 0) -> list[int]:
        """Wasmtime: the addresses of the live 32-bit slots, or without `sp` their offsets."""
        self._require(Format.WASMTIME)
        rows = self._list(_abi.jitcore_safepoint_slots, ctypes.c_uint64, _WORD, unsigned(sp, "sp"))
        return [slot for (slot,) in rows]

    def locations(self) -> list[Location]:
        """LLVM: the record, with large constants fetched."""
        return self._locations(_abi.jitcore_safepoint_locations)

    def live_outs(self) -> list[Location]:
        """LLVM: the registers that are live after a patchpoint."""
        return self._locations(_abi.jitcore_safepoint_live_outs)

    def statepoint(self) -> Statepoint | None:
        """`None` unless it is an LLVM statepoint."""
        (_map, packed), found = self._borrow(), _abi.JitcoreStatepoint()
        return (
            Statepoint(*_STATEPOINT.unpack(found))
            if _abi.jitcore_safepoint_statepoint(packed, found)
            else None
        )

    def _locations(self, function: Any) -> list[Location]:
        self._require(Format.LLVM)
        rows = self._list(function, _abi.JitcoreLocation, _LOCATION)
        return [Location(_LOCATION_KINDS[kind], *rest) for kind, *rest in rows]

    def _require(self, format: Format) -> None:
        if self.format is not format:
            raise Error(f"this needs a safepoint in the format {format.name}, not {self.format.name}")

    def _list(self, function: Any, item: Any, row: struct.Struct, *arguments: int) -> Iterator[Any]:
        _map, packed = self._borrow()
        return listed(functools.partial(function, packed, *arguments), item, row)

    def _borrow(self) -> tuple[object, bytes]:
        """What keeps the map alive, and the `JitcoreSafepoint`. One found by address has no handle."""
        if self._map is not None:
            return self._map._live(), SAFEPOINT.pack(*self._row)
        found = _abi.JitcoreSafepoint()
        if not _abi.jitcore_find_safepoint(self.address, found) or SAFEPOINT.unpack(found) != self._row:
            raise Error(f"the code of the safepoint at {self.address:#x} has been unloaded")
        return None, bytes(found)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Safepoint) and self._row == other._row

    def __hash__(self) -> int:
        return hash(self._row)

    def __repr__(self) -> str:
        return f"<{self.format.name} Safepoint at {self.address:#x}>"


def _root(row: Any) -> Root:
    kind, register, offset, base_kind, base_register, base_offset, width, root_kind = row
    place = make(Place, (_LOCATION_KINDS[kind], register, offset))
    base = make(Place, (_LOCATION_KINDS[base_kind], base_register, base_offset))
    return make(Root, (place, base, width, ROOT_KINDS[root_kind]))
