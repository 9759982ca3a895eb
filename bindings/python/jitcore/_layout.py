"""C's structs and arrays in bulk. `struct` is several times quicker than ctypes, and checks each range."""

from __future__ import annotations

import array
import ctypes
import itertools
import operator
import struct
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, TypeVar, cast, overload

from ._convert import MEMORY, borrow

_Row = TypeVar("_Row")


def layout(structure: Any, fields: str) -> struct.Struct:
    """The named fields of a struct, which must be in order. The rest are skipped, or packed as zeros.

    A pointer is a number, and `a.b` is a field of a field.
    """
    codes, end = "=", 0
    for path in fields.split():
        kind, offset = structure, 0
        for name in path.split("."):
            kind, offset = dict(kind._fields_)[name], offset + getattr(kind, name).offset
        codes += f"{offset - end}x{_WIDE.get(kind._type_, kind._type_)}"
        end = offset + ctypes.sizeof(kind)
    return struct.Struct(f"{codes}{ctypes.sizeof(structure) - end}x")


_WIDE = {"l": "q", "L": "Q", "P": "Q", "z": "Q"}


def misfit(what: str, error: Exception) -> ValueError:
    return ValueError(f"{what} has a value that does not fit its field: {error}")


def pack_all(code: str, numbers: Iterable[int], what: str) -> bytes:
    try:
        return array.array(code, [*numbers]).tobytes()
    except OverflowError as error:
        raise misfit(what, error) from None


def rows_at(address: int | None, count: int, row: struct.Struct) -> Iterator[Any]:
    return row.iter_unpack(borrow(address, count * row.size))


def words(count: int) -> array.array[int]:
    """Zeroed 64-bit words for C to fill in, at `buffer_info()[0]`."""
    return _ZERO * count


_ZERO = array.array("Q", [0])


def listed(fill: Callable[[int, int], int], size: int, capacity: int = 16) -> array.array[int]:
    """From a function that fills an array as far as its capacity allows, and says how many there are."""
    while True:
        items = words(capacity * size // 8)
        if (count := fill(items.buffer_info()[0], capacity)) <= capacity:
            del items[count * size // 8 :]
            return items
        capacity = count


def edit_words(address: int, count: int, edit: Callable[[memoryview], object]) -> None:
    """Lends out a copy of C's 64-bit words, which is harmless to keep, and then writes it back."""
    original = borrow(address, count * 8)
    copy = bytearray(original)
    try:
        edit(memoryview(copy).cast("Q"))
    finally:
        original[:] = copy


class Rows(Sequence[_Row]):
    """A read-only sequence whose rows are made when they are asked for."""

    __slots__ = ()

    def _row(self, index: int) -> _Row:
        raise NotImplementedError

    @overload
    def __getitem__(self, index: int) -> _Row: ...
    @overload
    def __getitem__(self, index: slice) -> list[_Row]: ...
    def __getitem__(self, index: int | slice) -> _Row | list[_Row]:
        if isinstance(index, slice):
            return [*map(self._row, range(len(self))[index])]
        return self._row(range(len(self))[operator.index(index)])


class Table(Rows[_Row]):
    """An array in C's memory. It keeps that memory's owner alive."""

    __slots__ = ("_address", "_convert", "_count", "_layout", "_owner")

    def __init__(
        self,
        owner: object,
        address: int | None,
        count: int,
        row: struct.Struct,
        convert: Callable[[Any], _Row],
    ) -> None:
        self._owner, self._address, self._count = owner, address or 0, count
        self._layout, self._convert = row, convert

    def __len__(self) -> int:
        return self._count

    def _row(self, index: int) -> _Row:
        return self._convert(self._layout.unpack_from(MEMORY, self._address + index * self._layout.size))

    def __iter__(self) -> Iterator[_Row]:
        rows = map(self._convert, rows_at(self._address, self._count, self._layout))
        # The end of the chain is empty, and keeps the owner until the rows have been read.
        return itertools.chain(rows, itertools.repeat(cast(Any, self._owner), 0))

    def __repr__(self) -> str:
        return repr([*self])

    def __reduce__(self) -> tuple[Any, ...]:
        return list, ([*self],)


def members(enumeration: Iterable[_Row]) -> dict[int, _Row]:
    """Indexing this is ten times quicker than calling the enumeration."""
    return {member.value: member for member in enumeration}  # type: ignore[attr-defined]


# Makes a named tuple without the Python function that its class would run.
make = tuple.__new__
