"""A linked library."""

from __future__ import annotations

import functools
from collections.abc import Collection
from enum import IntEnum
from typing import Any, NamedTuple

from . import _abi, _cancel
from ._callbacks import function_at
from ._convert import encode, texts_at
from ._errors import checked
from ._handle import Handle
from ._layout import layout, listed, make, members, words
from ._owner import FREE_THREADED, Owner


class SymbolKind(IntEnum):
    FUNCTION = _abi.JITCORE_SYMBOL_FUNCTION
    DATA = _abi.JITCORE_SYMBOL_DATA
    THREAD_LOCAL = _abi.JITCORE_SYMBOL_THREAD_LOCAL
    ABSOLUTE = _abi.JITCORE_SYMBOL_ABSOLUTE
    IMPORT = _abi.JITCORE_SYMBOL_IMPORT


class Tier(IntEnum):
    """Which code a library is running."""

    FIXED = _abi.JITCORE_TIER_FIXED
    FIRST = _abi.JITCORE_TIER_FIRST
    COMPILING = _abi.JITCORE_TIER_COMPILING
    OPTIMIZED = _abi.JITCORE_TIER_OPTIMIZED
    FAILED = _abi.JITCORE_TIER_FAILED


class Symbol(NamedTuple):
    name: str
    address: int
    size: int
    kind: SymbolKind
    hidden: bool


_SYMBOL = layout(_abi.JitcoreSymbolInfo, "address size kind hidden")
_KINDS = members(SymbolKind)


class Library(Handle):
    """Keeps a library loaded. The last handle, dependent or function to go runs its destructors."""

    __slots__ = ("_name",)
    # Or Python would iterate by indexing with numbers.
    __iter__ = None

    def __init__(self, owner: Owner | None, name: str) -> None:
        self._owner = owner
        self._name = name

    @property
    def name(self) -> str:
        return self._name

    def __getitem__(self, symbol: str) -> int:
        """The address of a symbol that the library defines or imports."""
        owner = (not FREE_THREADED and self._owner) or self._live()
        name = encode(symbol) if "\0" in symbol or not symbol.isascii() else symbol.encode()
        address: int = _abi.jitcore_library_symbol(owner.pointer, name)
        if not address:
            raise KeyError(symbol)
        return address

    def addresses(self, symbols: Collection[str]) -> list[int]:
        """The address of each symbol. For more than a few, it is quicker than indexing."""
        if isinstance(symbols, str):
            raise TypeError("symbols must be a list of names, not one name")
        owner, names, found = self._live(), "\0".join(symbols), words(len(symbols))
        if names.count("\0") != len(found) - 1:
            return [self[symbol] for symbol in symbols]
        packed = names.encode("utf-8", "surrogateescape")
        if _abi.jitcore_library_find_all(owner.pointer, packed, len(found), found.buffer_info()[0]) < len(
            found
        ):
            raise KeyError([*symbols][found.index(0)])
        return found.tolist()

    def __contains__(self, symbol: str) -> bool:
        try:
            self[symbol]
        except KeyError:
            return False
        return True

    def function(self, symbol: str, result: Any, *parameters: Any) -> Any:
        """A ctypes function that keeps the library loaded, even after `close`. Types are as for ctypes."""
        owner: Any = self._live()
        return function_at(Library.__getitem__(self, symbol), result, parameters, owner, owner.reaches_stubs)

    def symbols(self) -> list[Symbol]:
        """The library's global symbols and its imports."""
        owner = self._live()
        found = listed(functools.partial(_abi.jitcore_library_symbols, owner.pointer), _SYMBOL.size)
        names = texts_at(found.buffer_info()[0], len(found) * 8 // _SYMBOL.size, _SYMBOL.size)
        return [
            make(Symbol, (name, address, size, _KINDS[kind], hidden))
            for name, (address, size, kind, hidden) in zip(names, _SYMBOL.iter_unpack(found), strict=True)
        ]

    @property
    def tier(self) -> Tier:
        owner = self._live()
        return Tier(_abi.jitcore_library_tier(owner.pointer))

    def optimize(self) -> None:
        """Moves a tiered library to LLVM's code, and waits for that. If it raises, the first code stays."""
        if not _cancel.is_armed:
            _cancel.arm()
        owner = self._live()
        checked(_abi.jitcore_library_optimize, owner.pointer)

    def __repr__(self) -> str:
        return f"<{'closed ' * self.closed}{type(self).__name__} {self._name!r}>"
