"""Any ELF file as one flat image, with the relocations that it still needs. Nothing in it is run."""

from __future__ import annotations

import ctypes
import functools
from collections.abc import Callable, Sequence
from enum import IntEnum
from typing import Any, Literal, NamedTuple

from . import _abi
from ._callbacks import as_resolver
from ._convert import Bytes, as_bytes, borrow, encode, text_at, unsigned
from ._errors import checked
from ._handle import Handle
from ._layout import Table, layout, make, members
from ._owner import Owner, claim

__all__ = ["Header", "Image", "Relocation", "Section", "Selection", "Symbol", "SymbolKind"]


class Selection(IntEnum):
    """Which sections are placed."""

    ALL = _abi.JITCORE_IMAGE_SELECT_ALL
    ALLOCATED = _abi.JITCORE_IMAGE_SELECT_ALLOCATED
    PROGBITS = _abi.JITCORE_IMAGE_SELECT_PROGBITS


class SymbolKind(IntEnum):
    """What a symbol's value is. Only a placed one's is an offset in the image."""

    PLACED = _abi.JITCORE_IMAGE_SYMBOL_PLACED
    ABSOLUTE = _abi.JITCORE_IMAGE_SYMBOL_ABSOLUTE
    UNDEFINED = _abi.JITCORE_IMAGE_SYMBOL_UNDEFINED
    RESOLVED = _abi.JITCORE_IMAGE_SYMBOL_RESOLVED
    UNPLACED = _abi.JITCORE_IMAGE_SYMBOL_UNPLACED


class Header(NamedTuple):
    """From the file's ELF header."""

    machine: int
    file_type: int
    flags: int
    entry: int
    bits: int
    byte_order: Literal["little", "big"]


class Section(NamedTuple):
    """An ELF section header. `offset` is where the section is in the image, if it is placed."""

    name: str
    kind: int
    flags: int
    offset: int | None
    file_offset: int
    size: int
    link: int
    info: int
    alignment: int
    entry_size: int
    address: int
    file_size: int


class Symbol(NamedTuple):
    """`section` is an index into the sections, and `used` says whether a relocation names the symbol."""

    name: str
    value: int
    size: int
    kind: SymbolKind
    section: int
    info: int
    other: int
    used: bool


class Relocation(NamedTuple):
    """A change still needed at the offset `site`. `target` is the value of the symbol with index `symbol`."""

    site: int
    target: int
    kind: int
    symbol: int
    addend: int
    section: int
    implicit_addend: bool


_SECTION = layout(_abi.JitcoreImageSection, " ".join(Section._fields) + " placed")
_SYMBOL = layout(_abi.JitcoreImageSymbol, "value size name kind section info other used")
_RELOCATION = layout(_abi.JitcoreImageRelocation, " ".join(Relocation._fields))
_SYMBOL_KINDS = members(SymbolKind)


def _resolver_for(image: Owner, find: Callable[[str], object] | None) -> Any:
    kept = image.keeps
    return (
        _abi.JitcoreResolver() if find is None else as_resolver(find, lambda it: kept.setdefault(id(it), it))
    )


class Image(Handle):
    """ELF32 or ELF64, in either byte order, for any machine.

    Appended sections are aligned to at least `min_alignment`, and offset 0 stands for the fixed address
    `origin`. A `resolver` is asked for each undefined symbol that a relocation names, and must know all but
    the weak ones. The image keeps its answers alive. `label` names the file in messages.
    """

    __slots__ = ("_view",)
    __iter__ = None

    def __init__(
        self,
        file: Bytes,
        *,
        label: str | None = None,
        min_alignment: int = 1,
        origin: int = 0,
        size_limit: int | None = None,
        selection: Selection = Selection.ALL,
        resolver: Callable[[str], object] | None = None,
    ) -> None:
        if size_limit == 0:
            raise ValueError("size_limit is 0, not a positive number")
        file, image = as_bytes(file), Owner(_abi.jitcore_image_dispose, {})
        options = _abi.JitcoreImageOptions(
            ctypes.sizeof(_abi.JitcoreImageOptions),
            label=None if label is None else encode(label),
            min_alignment=unsigned(min_alignment, "the alignment"),
            origin=unsigned(origin, "origin"),
            size_limit=unsigned(size_limit or 0, "size_limit"),
            resolver=_resolver_for(image, resolver),
            selection=unsigned(selection, "selection", 32),
        )
        self._owner = claim(image.acquire(_abi.jitcore_image_new, file, len(file), ctypes.byref(options)))
        self._view = _abi.JitcoreImageView()
        _abi.jitcore_image_view(image.pointer, self._view, None)

    def __bytes__(self) -> bytes:
        """A copy of the image, with no relocation applied."""
        _image = self._live()
        return bytes(borrow(self._view.bytes, self._view.len))

    @property
    def size(self) -> int:
        return int(self._view.len)

    @property
    def alignment(self) -> int:
        """The image belongs at its origin plus a multiple of this."""
        return int(self._view.alignment)

    @property
    def header(self) -> Header:
        view = self._view
        order: Literal["little", "big"] = "big" if view.is_big_endian else "little"
        return Header(
            view.machine, view.file_type, view.flags, view.entry, 64 if view.is_64_bit else 32, order
        )

    @property
    def sections(self) -> Sequence[Section]:
        """Every section of the file, placed or not, by its number."""
        view, names = self._view, self._view.names

        def convert(row: Any) -> Section:
            name, kind, flags, offset, *rest, placed = row
            return make(Section, (text_at(names + name), kind, flags, offset if placed else None, *rest))

        return Table(self._live(), view.sections, view.section_count, _SECTION, convert)

    @property
    def symbols(self) -> Sequence[Symbol]:
        """The file's symbols by their numbers, and then its dynamic symbols."""
        view, names = self._view, self._view.names

        def convert(row: Any) -> Symbol:
            value, size, name, kind, section, info, other, used = row
            return make(
                Symbol, (text_at(names + name), value, size, _SYMBOL_KINDS[kind], section, info, other, used)
            )

        return Table(self._live(), view.symbols, view.symbol_count, _SYMBOL, convert)

    @property
    def relocations(self) -> Sequence[Relocation]:
        view, convert = self._view, functools.partial(make, Relocation)
        return Table(self._live(), view.relocations, view.relocation_count, _RELOCATION, convert)

    def __getitem__(self, symbol: str) -> int:
        """Where a symbol is in the image."""
        image, offset = self._live(), ctypes.c_uint64()
        if not _abi.jitcore_image_symbol(image.pointer, encode(symbol), offset):
            raise KeyError(symbol)
        return offset.value

    def __contains__(self, symbol: str) -> bool:
        image = self._live()
        return bool(_abi.jitcore_image_symbol(image.pointer, encode(symbol), ctypes.c_uint64()))

    @property
    def applied_size_bound(self) -> int:
        """The most bytes that `apply` can give, for any base and resolver."""
        image, size = self._live(), ctypes.c_size_t()
        checked(_abi.jitcore_image_applied_size_bound, image.pointer, size)
        return size.value

    def apply(self, base: int, resolver: Callable[[str], object] | None = None) -> bytes:
        """An x86-64 or AArch64 image as it must be at `base`, followed by any stubs and GOT entries."""
        image, size = self._live(), ctypes.c_size_t()
        capacity = self.applied_size_bound
        buffer = bytearray(capacity or 1)
        checked(
            _abi.jitcore_image_apply,
            image.pointer,
            unsigned(base, "base"),
            _resolver_for(image, resolver),
            None,
            ctypes.byref(ctypes.c_char.from_buffer(buffer)),
            capacity,
            size,
        )
        return bytes(memoryview(buffer)[: size.value])
