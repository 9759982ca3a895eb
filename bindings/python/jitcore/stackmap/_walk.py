"""Walking a stack, typically from a Python callback that generated code has called."""

from __future__ import annotations

import struct
from array import array
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from .. import _abi
from .._callbacks import callback
from .._convert import MEMORY, Lent, borrow
from .._errors import checked
from .._layout import edit_words, layout, make, misfit, pack_all, rows_at
from ._records import ROOT_KINDS, RootKind
from ._safepoint import Safepoint


class Slot(NamedTuple):
    """A root of a live frame. For one in a register, `address` is where the register is saved."""

    address: int
    base: int
    width: int
    kind: RootKind

    @property
    def value(self) -> int:
        """The reference. It may be read or assigned only during the walk."""
        value: int = _VALUES[self.width].unpack_from(MEMORY, self.address)[0]
        return value

    @value.setter
    def value(self, value: int) -> None:
        # `pack_into` would clear the slot before it refused the value.
        try:
            MEMORY[self.address : self.address + self.width] = _VALUES[self.width].pack(value)
        except struct.error as error:
            raise misfit("the root", error) from None


class Frame(NamedTuple):
    """`pc` is the address that its callee returns to. `slots` has every root, derived ones included.

    `saved_registers` says, by DWARF number, where each register will be reloaded from, or 0.
    """

    pc: int
    sp: int
    fp: int
    saved_registers: Sequence[int]
    safepoint: Safepoint | None
    slots: list[Slot]


class Start(NamedTuple):
    """The first frame of a walk, as in `Frame`. If `interrupted`, `pc` is where a signal stopped it."""

    pc: int
    sp: int
    fp: int
    saved_registers: Sequence[int] | None = None
    interrupted: bool = False


_VALUES = {4: struct.Struct("=I"), 8: struct.Struct("=Q")}
_REGISTERS = struct.Struct("=32Q")
_SLOT = layout(_abi.JitcoreSlot, "address base width kind")
_FRAME = layout(_abi.JitcoreFrame, "pc sp fp saved_registers safepoint.map slots slot_count")
_SAFEPOINT = _abi.JitcoreFrame.safepoint
_OPTIONS = layout(_abi.JitcoreWalkOptions, "size stack_end pc sp fp saved_registers flags")


def walk_roots(
    visit: Callable[[Slot], object],
    *,
    start: Start | None = None,
    stack_end: int = 0,
    trust_frame_pointers: bool = False,
) -> None:
    """Calls `visit` for each reference and alloca on this thread's stack, or on the one at `start`.

    It may assign to the slot's `value`; derived pointers then move as far as their bases did. The walk ends
    after the frame that holds the address `stack_end`. `trust_frame_pointers` lets it pass code that has
    neither unwind information nor a map. Once `visit` has raised, no more roots are visited.
    """
    lent = Lent()
    visitor = callback(_abi.JitcoreRootVisitor, lambda at: visit(_slot(_SLOT.unpack_from(MEMORY, at))))
    options = _options(start, stack_end, trust_frame_pointers, lent)
    checked(_abi.jitcore_walk_roots, options, visitor, None)


def walk_references(
    visit: Callable[[memoryview], object],
    *,
    start: Start | None = None,
    stack_end: int = 0,
    trust_frame_pointers: bool = False,
) -> None:
    """As `walk_roots`, but quicker: calls `visit` once with every reference, unless there are none.

    It may replace those that moved. A stack that has an alloca among its roots is refused.
    """
    lent = Lent()
    visitor = callback(_abi.JitcoreReferenceVisitor, lambda at, count: edit_words(at, count, visit))
    options = _options(start, stack_end, trust_frame_pointers, lent)
    checked(_abi.jitcore_walk_references, options, visitor, None)


def walk_frames(
    visit: Callable[[Frame], bool | None],
    *,
    start: Start | None = None,
    stack_end: int = 0,
    trust_frame_pointers: bool = False,
) -> None:
    """As `walk_roots`, for each frame, host frames included, until `visit` returns `False`."""
    lent = Lent()
    visitor = callback(_abi.JitcoreFrameVisitor, lambda at: visit(_frame(at)) is not False)
    options = _options(start, stack_end, trust_frame_pointers, lent)
    checked(_abi.jitcore_walk_frames, options, visitor, None)


def _options(start: Start | None, stack_end: int, trust_frame_pointers: bool, lent: Lent) -> bytes:
    pc, sp, fp, saved, interrupted = start or (0, 0, 0, None, False)
    if start and not pc:
        raise ValueError("the first frame's pc is 0")
    if saved is not None and len(saved) != 32:
        raise ValueError(f"saved_registers has {len(saved)} addresses, not 32")
    registers = 0 if saved is None else lent.data(pack_all("Q", saved, "saved_registers"))
    flags = _abi.JITCORE_WALK_INTERRUPTED if interrupted else 0
    flags |= _abi.JITCORE_WALK_TRUST_FRAME_POINTERS if trust_frame_pointers else 0
    try:
        return _OPTIONS.pack(_OPTIONS.size, stack_end, pc, sp, fp, registers, flags)
    except struct.error as error:
        raise misfit("the walk", error) from None


def _slot(row: Any) -> Slot:
    address, base, width, kind = row
    return make(Slot, (address, base, width, ROOT_KINDS[kind]))


def _frame(address: int) -> Frame:
    pc, sp, fp, registers, has_map, first, count = _FRAME.unpack_from(MEMORY, address)
    safepoint = None
    if has_map:
        safepoint = Safepoint(array("Q", bytes(borrow(address + _SAFEPOINT.offset, _SAFEPOINT.size))), None)
    slots = [*map(_slot, rows_at(first, count, _SLOT))] if count else []
    return make(Frame, (pc, sp, fp, _REGISTERS.unpack_from(MEMORY, registers), safepoint, slots))
