"""Reading, registering and writing sections."""

from __future__ import annotations

import ctypes
import itertools
import struct
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from .. import _abi
from .._convert import Bytes, Lent, as_bytes, unsigned
from .._errors import checked
from .._handle import Handle
from .._layout import Rows, layout, misfit, pack_all, words
from .._owner import FREE_THREADED, Owner, claim
from ..library import Library
from ._records import Format
from ._safepoint import WORDS, Safepoint, Safepoints

_BLANK = words(WORDS)
_BATCH = 256


class StackMap(Handle, Rows[Safepoint]):
    """A checked section, as a sequence of safepoints in order of address. `base` is added to each."""

    __slots__ = ("_pointer",)

    def __init__(self, section: Bytes, format: Format, base: int = 0) -> None:
        data, base = as_bytes(section), unsigned(base, "base")
        owner = Owner(_abi.jitcore_stack_map_dispose, data)
        owner.acquire(_abi.jitcore_stack_map_new, unsigned(format, "format", 32), data, len(data), base)
        self._owner, self._pointer = claim(owner), owner.pointer

    @classmethod
    def register(cls, section: Bytes, format: Format, code: int, size: int) -> StackMap:
        """A map of the `size` bytes at `code`, for lookups and walks until it is closed or collected."""
        data, extent = as_bytes(section), (unsigned(code, "code"), unsigned(size, "size"))
        owner, number = Owner(_abi.jitcore_stack_map_unregister), unsigned(format, "format", 32)
        try:
            checked(_abi.jitcore_stack_map_register, number, data, len(data), *extent, into=owner)
            return cls._within(claim(owner), _abi.jitcore_stack_map_registered(owner.pointer))
        except BaseException:
            owner.abandon()
            raise

    @classmethod
    def of_library(cls, library: Library) -> list[StackMap]:
        """One for all the library's LLVM sections, and one for each Wasmtime section. They keep it loaded."""
        owner = library._live()
        maps: list[StackMap] = []
        while pointer := _abi.jitcore_library_stack_map(owner.pointer, len(maps)):
            maps.append(cls._within(library._live(), pointer))
        return maps

    @classmethod
    def _within(cls, owner: Owner, pointer: int) -> StackMap:
        map = cls.__new__(cls)
        map._owner, map._pointer = owner, pointer
        return map

    def find(self, address: int) -> Safepoint | None:
        """The safepoint at exactly this address. In a Wasmtime map, `None` means that nothing is live."""
        _owner, found = (not FREE_THREADED and self._owner) or self._live(), _BLANK[:]
        if type(address) is not int or address >> 64:
            address = unsigned(address, "address")
        is_found = _abi.jitcore_stack_map_find(self._pointer, address, found.buffer_info()[0])
        return Safepoint(found, self) if is_found else None

    def find_all(self, addresses: Iterable[int]) -> Safepoints:
        """As `find`, for each address, in one call."""
        _owner, packed = self._live(), pack_all("Q", addresses, "addresses")
        found = _BLANK * (len(packed) // 8)
        _abi.jitcore_stack_map_find_all(self._pointer, packed, len(packed) // 8, found.buffer_info()[0])
        return Safepoints(found, self)

    def _row(self, index: int) -> Safepoint:
        _owner, found = self._live(), _BLANK[:]
        _abi.jitcore_stack_map_get(self._pointer, index, found.buffer_info()[0])
        return Safepoint(found, self)

    def __iter__(self) -> Iterator[Safepoint]:
        return itertools.chain.from_iterable(map(self._batch_from, range(0, len(self), _BATCH)))

    def _batch_from(self, first: int) -> list[Safepoint]:
        _owner, count = self._live(), min(_BATCH, len(self) - first)
        found = _BLANK * count
        _abi.jitcore_stack_map_get_all(self._pointer, first, count, found.buffer_info()[0])
        return Safepoints(found, self)._all_present()

    def __len__(self) -> int:
        _owner = self._live()
        return int(_abi.jitcore_stack_map_count(self._pointer))

    def __bool__(self) -> bool:
        return not self.closed and len(self) > 0


class Entry(NamedTuple):
    """A call that returns to the offset `pc`. `slots` are the live 32-bit slots, from the stack pointer."""

    pc: int
    frame_size: int
    slots: Iterable[int]


_ENTRY = layout(_abi.JitcoreStackMapEntry, "pc frame_size slots slot_count")


def build(entries: Iterable[Entry | tuple[int, int, Iterable[int]]]) -> bytes:
    """A section in Wasmtime's format, from entries with ascending pcs."""
    lent, rows = Lent(), []
    for pc, frame_size, slots in entries:
        offsets = pack_all("I", slots, "an entry")
        try:
            rows.append(_ENTRY.pack(pc, frame_size, lent.data(offsets), len(offsets) // 4))
        except struct.error as error:
            raise misfit("an entry", error) from None
    table = b"".join(rows)
    section = bytearray(checked(_abi.jitcore_stack_map_build, table, len(rows), None, 0))
    start = ctypes.byref(ctypes.c_char.from_buffer(section))
    checked(_abi.jitcore_stack_map_build, table, len(rows), start, len(section))
    return bytes(section)
