"""The near-diff of two functions."""

from __future__ import annotations

import ctypes
from collections.abc import Callable, Sequence
from enum import IntEnum
from typing import Any, NamedTuple

from .. import _abi
from .._callbacks import callback
from .._convert import MEMORY, Lent, decode, text_at
from .._errors import checked
from .._handle import Handle
from .._layout import Table, layout, members
from .._owner import Owner, claim
from ._code import Code, pack_code
from ._listing import INSTRUCTION, Instruction, instruction_of


class Reason(IntEnum):
    ADDED = _abi.JITCORE_DIFFERENCE_ADDED
    REMOVED = _abi.JITCORE_DIFFERENCE_REMOVED
    OPCODE = _abi.JITCORE_DIFFERENCE_OPCODE
    OPERAND = _abi.JITCORE_DIFFERENCE_OPERAND
    TARGET = _abi.JITCORE_DIFFERENCE_TARGET
    RELOCATION = _abi.JITCORE_DIFFERENCE_RELOCATION
    DATA = _abi.JITCORE_DIFFERENCE_DATA


class Difference(NamedTuple):
    """`a` is `None` for a line that was added, and `b` for one that was removed."""

    reason: Reason
    a: Instruction | None
    b: Instruction | None


class Operand(NamedTuple):
    """`value` is the address that it leads to, its addend if it has a `symbol`, or the constant."""

    value: int
    symbol: str | None
    part: int
    offset: int
    relocation_kind: int | None


_DIFFERENCE = layout(_abi.JitcoreDifference, "reason a b")
_OPERAND = layout(_abi.JitcoreOperand, "value symbol part offset relocation_kind has_relocation")
_REASONS = members(Reason)


class Diff(Handle):
    """The outcome of `near_diff`. Its `str` has a line for each side of each difference."""

    __slots__ = ()

    def __init__(self, *arguments: Any) -> None:
        self._owner = claim(Owner(_abi.jitcore_diff_dispose).acquire(_abi.jitcore_near_diff, *arguments))

    @property
    def equivalent(self) -> bool:
        diff = self._live()
        return bool(_abi.jitcore_diff_equivalent(diff.pointer))

    @property
    def differences(self) -> Sequence[Difference]:
        """Those in code, in order, then those in tables and in data that no code refers to."""
        diff, count = self._live(), ctypes.c_size_t()
        address = _abi.jitcore_diff_differences(diff.pointer, count)
        return Table(diff, address, count.value, _DIFFERENCE, _difference)

    def __bool__(self) -> bool:
        raise TypeError("a Diff is neither true nor false: ask whether it is `equivalent`")

    def __str__(self) -> str:
        diff = self._live()
        return decode(checked(_abi.jitcore_diff_text, diff.pointer))


def near_diff(a: Code, b: Code, accept: Callable[[Operand, Operand], object] | None = None) -> Diff:
    """Compares two functions, ignoring where they and their targets lie.

    `accept` is asked about each pair of operands that would otherwise be a difference, such as two handles
    for one class. It is never asked about opcodes or registers.
    """
    lent = Lent()
    sides = pack_code(a, lent), pack_code(b, lent)
    if accept is None:
        return Diff(*sides, _abi.JitcoreAcceptOperands(), None)
    ask = callback(_abi.JitcoreAcceptOperands, lambda x, y: bool(accept(_operand(x), _operand(y))))
    return Diff(*sides, ask, None)


def _difference(row: Any) -> Difference:
    reason, a, b = row
    return Difference(_REASONS[reason], _line(a), _line(b))


def _line(address: int) -> Instruction | None:
    return instruction_of(INSTRUCTION.unpack_from(MEMORY, address)) if address else None


def _operand(address: int) -> Operand:
    value, symbol, part, offset, kind, is_relocated = _OPERAND.unpack_from(MEMORY, address)
    return Operand(value, text_at(symbol) if symbol else None, part, offset, kind if is_relocated else None)
