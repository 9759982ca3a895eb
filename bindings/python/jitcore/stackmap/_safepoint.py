"""What a map says about one place in the code."""

from __future__ import annotations

import ctypes
import functools
import itertools
import struct
from array import array
from collections.abc import Iterator
from typing import Any

from .. import _abi
from .._convert import unsigned
from .._handle import Handle
from .._kinds import InvalidArgumentError, StaleError
from .._layout import Rows, listed, words
from ._records import LOCATION, ROOT, STATEPOINT, Format, Location, Root, Statepoint, location_of, root_of

# A `JitcoreSafepoint` is read as 64-bit words. `index` and `kind` share the last.
WORDS = ctypes.sizeof(_abi.JitcoreSafepoint) // 8
_MAP, _ADDRESS, _FRAME_SIZE, _ID, _FUNCTION, _INDEX = (
    int(getattr(_abi.JitcoreSafepoint, name).offset) // 8
    for name in ("map", "address", "frame_size", "id", "function", "index")
)
_FORMATS = {_abi.JITCORE_SAFEPOINT_WASMTIME: Format.WASMTIME, _abi.JITCORE_SAFEPOINT_LLVM: Format.LLVM}
_FEW = words(16)
_ROOT_BYTES = struct.Struct(f"{ROOT.size}s")


class Safepoint:
    """Its methods read its map, so they fail once the map is closed or its code is unloaded."""

    __slots__ = ("_batch", "_map", "_start", "_words")

    def __init__(
        self, words: array[int], map: Handle | None, start: int = 0, batch: Safepoints | None = None
    ) -> None:
        self._words = words
        self._map = map
        self._start = start
        self._batch = batch

    @property
    def _packed(self) -> bytes:
        return self._words[self._start : self._start + WORDS].tobytes()

    @property
    def address(self) -> int:
        """For a call, the return address. For a patchpoint, where it starts."""
        return self._words[self._start + _ADDRESS]

    @property
    def frame_size(self) -> int | None:
        """`None` if it varies."""
        size = self._words[self._start + _FRAME_SIZE]
        return None if size == _abi.JITCORE_FRAME_SIZE_VARIABLE else size

    @property
    def id(self) -> int:
        """Of an LLVM record."""
        return self._words[self._start + _ID]

    @property
    def function(self) -> int:
        """The address of an LLVM record's function."""
        return self._words[self._start + _FUNCTION]

    @property
    def index(self) -> int:
        return self._words[self._start + _INDEX] & 0xFFFF_FFFF

    @property
    def format(self) -> Format:
        return _FORMATS[self._words[self._start + _INDEX] >> 32]

    def roots(self) -> list[Root]:
        """Each place once, in either format."""
        if (batch := self._batch) is not None and batch._map._owner:
            roots, ends = batch._roots or batch._read_roots()
            at = self._start // WORDS
            return roots[ends[at] : ends[at + 1]]
        return [*map(root_of, self._list(_abi.jitcore_safepoint_roots, ROOT))]

    def sp(self, fp: int) -> int:
        """Wasmtime: the stack pointer of a frame that has this frame pointer."""
        self._require(Format.WASMTIME)
        _map = self._hold_map()
        return int(_abi.jitcore_safepoint_sp(self._packed, unsigned(fp, "fp")))

    def slots(self, sp: int = 0) -> list[int]:
        """Wasmtime: the addresses of the live 32-bit slots, or without `sp` their offsets."""
        if (batch := self._batch) is not None and batch._map._owner and not sp:
            slots, ends = batch._slots or batch._read_slots()
            at = self._start // WORDS
            slots = slots[ends[at] : ends[at + 1]]
        else:
            _map, sp, few = self._hold_map(), sp and unsigned(sp, "sp"), _FEW[:]
            count = _abi.jitcore_safepoint_slots(self._packed, sp, few.buffer_info()[0], len(few))
            if count > len(few):
                few = words(count)
                _abi.jitcore_safepoint_slots(self._packed, sp, few.buffer_info()[0], count)
            slots = few[:count].tolist()
        if not slots:
            self._require(Format.WASMTIME)
        return slots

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
            Statepoint(*STATEPOINT.unpack(found))
            if _abi.jitcore_safepoint_statepoint(self._packed, found)
            else None
        )

    def _locations(self, function: Any) -> list[Location]:
        self._require(Format.LLVM)
        return [*map(location_of, self._list(function, LOCATION))]

    def _require(self, format: Format) -> None:
        if self.format is not format:
            raise InvalidArgumentError(
                f"this needs a safepoint in the format {format.name}, not {self.format.name}"
            )

    def _list(self, function: Any, row: struct.Struct) -> Iterator[Any]:
        _map = self._hold_map()
        return row.iter_unpack(listed(functools.partial(function, self._packed), row.size))

    def _hold_map(self) -> object:
        """What keeps the map alive. One found by address has no handle, so it is looked up again."""
        if self._map is not None:
            return self._map._live()
        if find_safepoint(self.address) != self:
            raise StaleError(f"the code of the safepoint at {self.address:#x} has been unloaded")
        return None

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Safepoint) and self._packed == other._packed

    def __hash__(self) -> int:
        return hash(self._packed)

    def __repr__(self) -> str:
        return f"<{self.format.name} Safepoint at {self.address:#x}>"


def find_safepoint(address: int) -> Safepoint | None:
    """The safepoint at exactly this address, in any registered map."""
    found = words(WORDS)
    is_found = _abi.jitcore_find_safepoint(unsigned(address, "address"), found.buffer_info()[0])
    return Safepoint(found, None) if is_found else None


class Safepoints(Rows[Safepoint | None]):
    """Many safepoints of one map, with `None` for an address that has none.

    The first that is asked for its slots or roots fetches them for all.
    """

    __slots__ = ("_map", "_roots", "_slots", "_words")

    def __init__(self, words: array[int], map: Handle) -> None:
        self._words = words
        self._map = map
        # Those of all the safepoints, and where each safepoint's begin and end.
        self._slots: tuple[list[int], list[int]] | None = None
        self._roots: tuple[list[Root], list[int]] | None = None

    @property
    def frame_sizes(self) -> memoryview:
        """Without making a `Safepoint`. It is 0 where there is none, and 2**64 - 1 where the size varies."""
        return memoryview(self._words).toreadonly()[_FRAME_SIZE::WORDS]

    @property
    def ids(self) -> memoryview:
        """Likewise, of LLVM records."""
        return memoryview(self._words).toreadonly()[_ID::WORDS]

    def __len__(self) -> int:
        return len(self._words) // WORDS

    def _row(self, index: int) -> Safepoint | None:
        start = index * WORDS
        return Safepoint(self._words, self._map, start, self) if self._words[start + _MAP] else None

    def __iter__(self) -> Iterator[Safepoint | None]:
        return map(self._row, range(len(self)))

    def _all_present(self) -> list[Safepoint]:
        words, map = self._words, self._map
        return [Safepoint(words, map, start, self) for start in range(0, len(words), WORDS)]

    def _read(self, function: Any, size: int) -> tuple[array[int], list[int]]:
        _owner, count = self._map._live(), len(self)
        ends = words(count + 1)
        fill = functools.partial(function, self._words.buffer_info()[0], count, ends.buffer_info()[0] + 8)
        return listed(fill, size, 8 * count), ends.tolist()

    def _read_slots(self) -> tuple[list[int], list[int]]:
        slots, ends = self._read(_abi.jitcore_safepoint_slots_all, 8)
        self._slots = slots.tolist(), ends
        return self._slots

    def _read_roots(self) -> tuple[list[Root], list[int]]:
        roots, ends = self._read(_abi.jitcore_safepoint_roots_all, ROOT.size)
        # Frames have few places, so most roots are equal to an earlier one and can be the same object.
        packed = [*itertools.chain.from_iterable(_ROOT_BYTES.iter_unpack(roots))]
        distinct = {root: root_of(ROOT.unpack(root)) for root in set(packed)}
        self._roots = [*map(distinct.__getitem__, packed)], ends
        return self._roots
