"""Disassembled code."""

from __future__ import annotations

import ctypes
from collections.abc import Iterator
from typing import Any, NamedTuple

from .. import _abi
from .._convert import MEMORY, Bytes, Lent, as_bytes, decode, encode, text_at, unsigned
from .._errors import checked
from .._handle import Handle
from .._layout import Rows, Table, layout, make
from .._owner import Owner, claim
from ..library import Library
from ._code import Code, Cpu, pack_code


class Instruction(NamedTuple):
    """One line of a listing. `target` is the address that an operand leads to. `offset` is within `part`."""

    address: int
    encoding: bytes
    mnemonic: str
    operands: str
    target: int | None
    comment: str
    label: str
    part: int
    offset: int
    is_data: bool

    def __str__(self) -> str:
        return f"{self.mnemonic} {self.operands}".rstrip()


INSTRUCTION = layout(
    _abi.JitcoreInstruction, "address target bytes mnemonic operands comment label length part offset is_data"
)


def instruction_of(row: Any) -> Instruction:
    address, target, start, mnemonic, operands, comment, label, length, part, offset, is_data = row
    return make(
        Instruction,
        (
            address,
            MEMORY[start : start + length].tobytes(),
            text_at(mnemonic),
            text_at(operands),
            target or None,
            text_at(comment) if MEMORY[comment] else "",
            text_at(label) if MEMORY[label] else "",
            part,
            offset,
            is_data,
        ),
    )


class Listing(Handle, Rows[Instruction]):
    """A sequence of instructions. Its `str` has labels, addresses and bytes."""

    __slots__ = ("_lines",)

    def __init__(self, function: Any, *arguments: Any) -> None:
        self._owner = claim(Owner(_abi.jitcore_listing_dispose).acquire(function, *arguments))
        self._lines: tuple[int, int] | None = None

    def _table(self) -> Table[Instruction]:
        listing = self._live()
        if self._lines is None:
            count = ctypes.c_size_t()
            self._lines = _abi.jitcore_listing_instructions(listing.pointer, count), count.value
        return Table(listing, *self._lines, INSTRUCTION, instruction_of)

    def _row(self, index: int) -> Instruction:
        return self._table()._row(index)

    def __iter__(self) -> Iterator[Instruction]:
        return iter(self._table())

    def __len__(self) -> int:
        return len(self._table())

    def __bool__(self) -> bool:
        return not self.closed and len(self) > 0

    def __str__(self) -> str:
        listing = self._live()
        return decode(checked(_abi.jitcore_listing_text, listing.pointer))


def disassemble(code: Bytes | Code, address: int = 0, cpu: Cpu = Cpu.HOST) -> Listing:
    """Lists bytes that run at `address`, or every part of a `Code`. Bytes that do not decode become data."""
    if isinstance(code, Code):
        if address or cpu != Cpu.HOST:
            raise TypeError("a Code has its own addresses and CPU")
        lent = Lent()
        return Listing(_abi.jitcore_disassemble_buffer, pack_code(code, lent))
    data, address = as_bytes(code), unsigned(address, "address")
    return Listing(_abi.jitcore_disassemble, unsigned(cpu, "cpu", 32), address, data, len(data))


def disassemble_function(library: Library, symbol: str) -> Listing:
    """Lists a linked function, with its library's symbols and safepoints."""
    owner = library._live()
    return Listing(_abi.jitcore_disassemble_function, owner.pointer, encode(symbol))


def disassemble_in_process(hot: range, cold: range = range(0)) -> Listing:
    """Lists the code at these addresses, with its safepoints and callees. It must stay put meanwhile."""
    parts = unsigned(hot.start, "an address"), len(hot), unsigned(cold.start, "an address"), len(cold)
    return Listing(_abi.jitcore_disassemble_in_process, *parts)
