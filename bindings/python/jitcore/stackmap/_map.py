"""Reading, registering and writing sections."""

from __future__ import annotations

import ctypes
import struct
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from .._abi import stackmap as _abi
from .._convert import Bytes, Lent, as_bytes, unsigned
from .._errors import checked
from .._handle import Handle, Owner
from .._layout import Rows, layout, misfit, pack_all
from ..library import Library
from ._safepoint import Format, Safepoint


class StackMap(Handle, Rows[Safepoint]):
    """A checked section, as a sequence of safepoints in order of address. `base` is added to each."""

    __slots__ = ("_pointer",)

    def __init__(self, section: Bytes, format: Format, base: int = 0) -> None:
        data, base = as_bytes(section), unsigned(base, "base")
        self._pointer = checked(
            _abi.jitcore_stack_map_new, unsigned(format, "format", 32), data, len(data), base
        )
        self._owner = Owner(self._pointer, _abi.jitcore_stack_map_dispose, data)

    @classmethod
    def register(cls, section: Bytes, format: Format, code: int, size: int) -> StackMap:
        """A map of the `size` bytes at `code`, for lookups and walks until it is closed or collected."""
        data, extent = as_bytes(section), (unsigned(code, "code"), unsigned(size, "size"))
        pointer = checked(
            _abi.jitcore_stack_map_register, unsigned(format, "format", 32), data, len(data), *extent
        )
        owner = Owner(pointer, _abi.jitcore_stack_map_unregister)
        return cls._within(owner, _abi.jitcore_stack_map_registered(pointer))

    @classmethod
    def of_library(cls, library: Library) -> list[StackMap]:
        """One for all the library's LLVM sections, and one for each Wasmtime section. They keep it loaded."""
        owner = library._live()
        maps: list[StackMap] = []
        while pointer := _abi.jitcore_library_stack_map(owner.pointer, len(maps)):
            maps.append(cls._within(owner, pointer))
        return maps

    @classmethod
    def _within(cls, owner: Owner, pointer: int) -> StackMap:
        map = cls.__new__(cls)
        map._owner, map._pointer = owner, pointer
        return map

    def find(self, address: int) -> Safepoint | None:
        """The safepoint at exactly this address. In a Wasmtime map, `None` means that nothing is live."""
        _owner, found = self._live(), _abi.JitcoreSafepoint()
        if not _abi.jitcore_stack_map_find(self._pointer, unsigned(address, "address"), found):
            return None
        return Safepoint(bytes(found), self)

    def _row(self, index: int) -> Safepoint:
        _owner, found = self._live(), _abi.JitcoreSafepoint()
        _abi.jitcore_stack_map_get(self._pointer, index, found)
        return Safepoint(bytes(found), self)

    def __iter__(self) -> Iterator[Safepoint]:
        _owner, found, index = self._live(), _abi.JitcoreSafepoint(), 0
        get, pointer, out = _abi.jitcore_stack_map_get, ctypes.c_void_p(self._pointer), ctypes.byref(found)
        while get(pointer, index, out):
            yield Safepoint(bytes(found), self)
            index += 1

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
