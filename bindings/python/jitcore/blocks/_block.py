"""Published blocks, and their owners."""

from __future__ import annotations

import ctypes
import struct
from collections.abc import Callable
from enum import IntFlag
from typing import Any, NamedTuple

from .. import _abi
from .._callbacks import callback
from .._convert import unsigned
from .._errors import checked
from .._layout import edit_words, layout, listed, make, misfit, rows_at
from .._owner import checked_text
from ..disasm import Listing
from ._code import TARGET, Packer, Target
from ._state import Member, Runnable, State


class Objects(IntFlag):
    """Which references to visit: those in code, and the keys and owners' values that are objects."""

    EMBEDDED = _abi.JITCORE_OBJECTS_EMBEDDED
    KEYS = _abi.JITCORE_OBJECTS_KEYS
    OWNERS = _abi.JITCORE_OBJECTS_OWNERS
    ALL = EMBEDDED | KEYS | OWNERS


class BlockInfo(NamedTuple):
    """`inline` and `outlined` are the addresses of the bytes, which can be read until it is reclaimed."""

    inline: range
    outlined: range
    owner: BlockOwner | None
    owner_value: int
    version: int
    bytecode: range
    valid: bool


class Invalidated(NamedTuple):
    """A block that has just been invalidated."""

    block: Block
    owner: BlockOwner | None
    owner_value: int
    version: int
    bytecode: range


_INFO = layout(
    _abi.JitcoreBlockInfo,
    "inline_address inline_len outlined_address outlined_len owner owner_value version"
    " bytecode_start bytecode_end valid",
)
_ENTRY = layout(_abi.JitcoreBlockInfo, "id entry")
_INVALIDATED = layout(_abi.JitcoreInvalidated, "block owner owner_value version bytecode_start bytecode_end")


class Block(Runnable):
    """Published code. It stays until it is freed or reclaimed, whatever becomes of this object."""

    __slots__ = ()
    _target_kind = _abi.JITCORE_TARGET_BLOCK

    @property
    def address(self) -> int:
        """Where to call it or jump to it."""
        return self._address or int(self._describe().entry)

    @property
    def name(self) -> str:
        return checked_text(_abi.jitcore_block_name, self._state.pointer, self._id)

    @property
    def valid(self) -> bool:
        info = _abi.JitcoreBlockInfo()
        return bool(_abi.jitcore_block_info(self._state.pointer, self._id, info, None) and info.valid)

    @property
    def info(self) -> BlockInfo:
        inline, inline_size, outlined, outlined_size, owner, value, version, start, end, valid = _INFO.unpack(
            self._describe()
        )
        parts = range(inline, inline + inline_size), range(outlined, outlined + outlined_size)
        return BlockInfo(*parts, owner_of(self._state, owner), value, version, range(start, end), valid)

    @property
    def data_address(self) -> int:
        """Where its writable data is, or 0."""
        address, cache = ctypes.c_uint64(), self._state.pointer
        if not _abi.jitcore_block_data(cache, self._id, address, None):
            checked(_abi.jitcore_block_data, cache, self._id, address)
        return address.value

    def patch(self, at: int, value: int) -> None:
        """Replaces a patchable constant or object in one step. The value may be negative."""
        word = unsigned(value + (1 << 64) if -(1 << 63) <= value < 0 else value, "value")
        cache, at = self._state.pointer, unsigned(at, "at", 32)
        if not _abi.jitcore_block_patch(cache, self._id, at, word, None):
            checked(_abi.jitcore_block_patch, cache, self._id, at, word)

    def retarget(self, at: int, target: Target) -> None:
        """Points a patchable reference elsewhere in one step. Every target lasts as long as the block."""
        state, packer = self._state, Packer(self._state)
        try:
            packed = TARGET.pack(*packer.target(target))
        except struct.error as error:
            raise misfit("the target", error) from None
        if packer.kept:
            state.keeper.add_to_block(self._id, self._describe().owner, packer.kept)
        at = unsigned(at, "at", 32)
        if not _abi.jitcore_block_retarget(state.pointer, self._id, at, packed, None):
            checked(_abi.jitcore_block_retarget, state.pointer, self._id, at, packed)

    def _describe(self) -> Any:
        info = _abi.JitcoreBlockInfo()
        checked(_abi.jitcore_block_info, self._state.pointer, self._id, info)
        return info

    def disassemble(self) -> Listing:
        """Both parts, with their safepoints and callees. No thread may patch or free the block meanwhile."""
        return Listing(_abi.jitcore_disassemble_block, self._state.pointer, self._id)

    def invalidate(self) -> bool:
        """Sends it to its exit, which it must have. False if it was already invalid."""
        return self._state.invalidate(_abi.jitcore_invalidate_block, self._id) > 0

    def free(self) -> None:
        """Frees it now, unless other code leads to it. No thread may be in it or on its way there."""
        state, free = self._state, _abi.jitcore_block_free
        if not free(state.pointer, self._id, None):
            checked(free, state.pointer, self._id)
        if state.keeper.has_kept:
            state.keeper.bury(self._id)
            state.keeper.release(state.has_block, self._id)


class BlockOwner(Member):
    """Such as a method. It has at most one valid block for each bytecode start and version."""

    __slots__ = ()

    def find(self, bytecode_start: int, version: int = 0) -> Block | None:
        key, entry = (
            (unsigned(bytecode_start, "bytecode_start", 32), unsigned(version, "version")),
            _abi.JitcoreEntry(),
        )
        checked(_abi.jitcore_block_find, self._state.pointer, self._id, *key, entry)
        return Block(self._state, entry.id, entry.address) if entry.id else None

    def blocks(self) -> list[Block]:
        """The valid ones, oldest first."""

        def fill(blocks: int, capacity: int) -> int:
            count = ctypes.c_size_t()
            checked(_abi.jitcore_owner_blocks, self._state.pointer, self._id, blocks, capacity, count)
            return count.value

        return [Block(self._state, *row) for row in _ENTRY.iter_unpack(listed(fill, _ENTRY.size))]

    def visit_objects(self, visit: Callable[[memoryview], object], which: Objects = Objects.ALL) -> None:
        """As `CodeCache.visit_objects`, for this owner alone."""
        visit_objects(self._state, self._id, visit, which)

    def free(self) -> None:
        """Makes its blocks and stubs dead code, as if invalidated but with no callback."""
        checked(_abi.jitcore_owner_free, self._state.pointer, self._id)
        self._state.keeper.bury_owner(self._id)


def owner_of(state: State, id: int) -> BlockOwner | None:
    return BlockOwner(state, id) if id else None


def invalidated_at(state: State, address: int, count: int) -> list[Invalidated]:
    return [
        make(Invalidated, (Block(state, block), owner_of(state, owner), value, version, range(start, end)))
        for block, owner, value, version, start, end in rows_at(address, count, _INVALIDATED)
    ]


def visit_objects(state: State, owner: int, visit: Callable[[memoryview], object], which: Objects) -> None:
    visitor = callback(_abi.JitcoreObjectVisitor, lambda address, count: edit_words(address, count, visit))
    chosen = unsigned(which, "which", 32)
    checked(_abi.jitcore_cache_visit_objects, state.pointer, owner, chosen, visitor, None)
