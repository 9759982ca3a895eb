"""Stubs."""

from __future__ import annotations

import ctypes
import struct
from collections.abc import Callable
from enum import IntEnum
from typing import NamedTuple

from .. import _abi
from .._convert import MEMORY
from .._errors import checked
from .._kinds import Error, StaleError
from .._layout import edit_words, layout, misfit
from ._block import BlockOwner, owner_of
from ._code import TARGET, Packer, Roots, Target, target_fields
from ._state import Runnable, State

_OPTIONS = layout(
    _abi.JitcoreStubOptions,
    f"size {target_fields('fallback')} value owner threshold"
    " root_slots root_slot_count root_registers entered",
)
_CALL = layout(_abi.JitcoreStubCall, "stub address value owner owner_value registers register_count")


class Entered(IntEnum):
    """How code gets to a stub: as to a method's entry, or by a jump in a frame with a frame pointer."""

    UNKNOWN = _abi.JITCORE_ENTERED_UNKNOWN
    CALLED = _abi.JITCORE_ENTERED_CALLED
    IN_FRAME = _abi.JITCORE_ENTERED_IN_FRAME


class Stub(Runnable):
    """A stable address that counts calls and sends them to its fallback, until it is given a target."""

    __slots__ = ()
    _target_kind = _abi.JITCORE_TARGET_STUB

    @property
    def address(self) -> int:
        """Where to call it or jump to it."""
        if self._id not in self._state.keeper.stubs:
            raise StaleError(f"stub {self._id:#x} has been freed")
        return self._address

    @property
    def calls(self) -> int:
        """Those that it has counted since it was made or last lost its target."""
        calls = ctypes.c_uint64()
        checked(_abi.jitcore_stub_calls, self._state.pointer, self._id, calls)
        return calls.value

    def retarget(self, target: Target | None) -> None:
        """Sends its calls to `target`, in one step. With `None`, it counts them again from 0."""
        state = self._state
        packer = Packer(state)
        try:
            packed = TARGET.pack(*packer.target(target))
        except struct.error as error:
            raise misfit("the target", error) from None
        try:
            if not _abi.jitcore_stub_retarget(state.pointer, self._id, packed, None):
                checked(_abi.jitcore_stub_retarget, state.pointer, self._id, packed)
            state.keeper.retarget(self._id, packer.kept)
        except Error:
            raise
        except BaseException:
            # Either target may be the stub's now.
            state.keeper.add_target(self._id, packer.kept)
            raise

    def free(self) -> None:
        """Makes it dead code. Branches to it that remain go to its fallback."""
        checked(_abi.jitcore_stub_free, self._state.pointer, self._id)
        self._state.keeper.bury(self._id)


class StubCall(NamedTuple):
    """The call that brought a stub to its threshold.

    `registers` are the general ones, by their number in instructions. The call goes on with any changes.
    """

    stub: Stub
    value: int
    owner: BlockOwner | None
    owner_value: int
    registers: memoryview


def new_stub(
    state: State, fallback: Target, threshold: int, value: int, owner: int, entered: Entered, roots: Roots
) -> Stub:
    if threshold < 1:
        raise ValueError(f"threshold is {threshold}, not a positive number")
    packer = Packer(state)
    try:
        frame = *packer.slots(roots), roots.registers, entered
        options = _OPTIONS.pack(_OPTIONS.size, *packer.target(fallback), value, owner, threshold, *frame)
    except struct.error as error:
        raise misfit("the stub", error) from None
    entry = _abi.JitcoreEntry()
    try:
        checked(_abi.jitcore_stub_new, state.pointer, options, entry)
        state.keeper.add_stub(entry.id, owner, packer.kept)
        return Stub(state, entry.id, entry.address)
    except BaseException:
        if entry.id:
            Stub(state, entry.id).free()
        raise


def answer_call(state: State, address: int, compile: Callable[[StubCall], object]) -> None:
    stub, entry, value, owner, owner_value, registers, count = _CALL.unpack_from(MEMORY, address)
    call = Stub(state, stub, entry), value, owner_of(state, owner), owner_value
    edit_words(registers, count, lambda words: compile(StubCall(*call, words)))
