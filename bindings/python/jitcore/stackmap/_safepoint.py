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


_FIELDS = layout(_abi.JitcoreSafepoint, "address frame_size id function index kind")
ROOT_KINDS = members(RootKind)
_ROOT = layout(
    _abi.JitcoreRoot,
    "place.kind place.dwarf_register place.offset base.kind base.dwarf_register base.offset width kind",
)
_LOCATION = layout(_abi.JitcoreLocation, "kind size dwarf_register value")
_STATEPOINT = layout(_abi.JitcoreStatepoint, " ".join(Statepoint._fields))
_FewSlots = ctypes.c_uint64 * 16
_LOCATION_KINDS = members(LocationKind)
_FORMATS = {_abi.JITCORE_SAFEPOINT_WASMTIME: Format.WASMTIME, _abi.JITCORE_SAFEPOINT_LLVM: Format.LLVM}


class Safepoint:
    """Its methods read its map, so they fail once the map is closed or its code is unloaded."""

    __slots__ = ("_map", "_packed")

    def __init__(self, packed: bytes, map: Handle | None) -> None:
        self._packed = packed
        self._map = map

    def _field(self, index: int) -> int:
        value: int = _FIELDS.unpack(self._packed)[index]
        return value

    @property
    def address(self) -> int:
        """For a call, the return address. For a patchpoint, where it starts."""
        return self._field(0)

    @property
    def frame_size(self) -> int | None:
        """`None` if it varies."""
        size = self._field(1)
        return None if size == _abi.JITCORE_FRAME_SIZE_VARIABLE else size

    @property
    def id(self) -> int:
        """Of an LLVM record."""
        return self._field(2)

    @property
    def function(self) -> int:
        """The address of an LLVM record's function."""
        return self._field(3)

    @property
    def index(self) -> int:
        return self._field(4)

    @property
    def format(self) -> Format:
        return _FORMATS[self._field(5)]

    def roots(self) -> list[Root]:
        """Each place once, in either format."""
        return [*map(_root, self._list(_abi.jitcore_safepoint_roots, _abi.JitcoreRoot, _ROOT))]

    def sp(self, fp: int) -> int:
        """Wasmtime: the stack pointer of a frame that has this frame pointer."""
        self._require(Format.WASMTIME)
        _map = self._hold_map()
        return int(_abi.jitcore_safepoint_sp(self._packed, unsigned(fp, "fp")))

    def slots(self, sp: int = 0) -> list[int]:
        """Wasmtime: the addresses of the live 32-bit slots, or without `sp` their offsets."""
        # A collector asks this of every frame, so it does without `_list`.
        _map, sp, slots = self._hold_map(), sp and unsigned(sp, "sp"), _FewSlots()
        count = _abi.jitcore_safepoint_slots(self._packed, sp, slots, len(slots))
        if count > len(slots):
            slots = (ctypes.c_uint64 * count)()
            _abi.jitcore_safepoint_slots(self._packed, sp, slots, count)
        elif not count:
            self._require(Format.WASMTIME)
        return slots[:count]

    def locations(self) -> list[Location]:
        """LLVM: the record, with large constants fetched."""
        return self._locations(_abi.jitcore_safepoint_locations)

    def live_outs(self) -> list[Location]:
        """LLVM: the registers that are live after a patchpoint."""
        return self._locations(_abi.jitcore_safepoint_live_outs)

    def statepoint(self) -> Statepoint | None:
        """`None` unless it is an LLVM statepoint."""
        _map, found = self._hold_map(), _abi.JitcoreStatepoint()
        return (
            Statepoint(*_STATEPOINT.unpack(found))
            if _abi.jitcore_safepoint_statepoint(self._packed, found)
            else None
        )

    def _locations(self, function: Any) -> list[Location]:
        self._require(Format.LLVM)
        rows = self._list(function, _abi.JitcoreLocation, _LOCATION)
        return [Location(_LOCATION_KINDS[kind], *rest) for kind, *rest in rows]

    def _require(self, format: Format) -> None:
        if self.format is not format:
            raise Error(f"this needs a safepoint in the format {format.name}, not {self.format.name}")

    def _list(self, function: Any, item: Any, row: struct.Struct) -> Iterator[Any]:
        _map = self._hold_map()
        return listed(functools.partial(function, self._packed), item, row)

    def _hold_map(self) -> object:
        """What keeps the map alive. One found by address has no handle, so it is looked up again."""
        if self._map is not None:
            return self._map._live()
        found = _abi.JitcoreSafepoint()
        if not _abi.jitcore_find_safepoint(self.address, found) or bytes(found) != self._packed:
            raise Error(f"the code of the safepoint at {self.address:#x} has been unloaded")
        return None

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Safepoint) and self._packed == other._packed

    def __hash__(self) -> int:
        return hash(self._packed)

    def __repr__(self) -> str:
        return f"<{self.format.name} Safepoint at {self.address:#x}>"


def _root(row: Any) -> Root:
    kind, register, offset, base_kind, base_register, base_offset, width, root_kind = row
    place = make(Place, (_LOCATION_KINDS[kind], register, offset))
    base = make(Place, (_LOCATION_KINDS[base_kind], base_register, base_offset))
    return make(Root, (place, base, width, ROOT_KINDS[root_kind]))
