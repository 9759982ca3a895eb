"""A linked library."""

from __future__ import annotations

from enum import IntEnum
from typing import Any, NamedTuple

from . import _abi
from ._callbacks import function_at
from ._convert import decode, encode
from ._handle import Handle, Owner
from ._hosted import HostedLibrary


class SymbolKind(IntEnum):
    FUNCTION = _abi.JITCORE_SYMBOL_FUNCTION
    DATA = _abi.JITCORE_SYMBOL_DATA
    THREAD_LOCAL = _abi.JITCORE_SYMBOL_THREAD_LOCAL
    ABSOLUTE = _abi.JITCORE_SYMBOL_ABSOLUTE
    IMPORT = _abi.JITCORE_SYMBOL_IMPORT


class Symbol(NamedTuple):
    name: str
    address: int
    size: int
    kind: SymbolKind
    hidden: bool


class Library(Handle):
    """Keeps a library loaded. The last handle, dependent or function to go runs its destructors."""

    __slots__ = ("_name",)

    def __init__(self, owner: Owner, name: str) -> None:
        self._owner = owner
        self._name = name

    @property
    def name(self) -> str:
        return self._name

    def __getitem__(self, symbol: str) -> int:
        """The address of a symbol that the library defines or imports."""
        return _address(self._live(), symbol)

    def __contains__(self, symbol: str) -> bool:
        try:
            self[symbol]
        except KeyError:
            return False
        return True

    def function(self, symbol: str, result: Any, *parameters: Any) -> Any:
        """A ctypes function that keeps the library loaded, even after `close`. Types are as for ctypes."""
        owner = self._live()
        reaches_stubs = isinstance(owner, HostedLibrary) and owner.reaches_stubs
        return function_at(_address(owner, symbol), result, parameters, owner, reaches_stubs)

    def symbols(self) -> list[Symbol]:
        """The library's global symbols and its imports."""
        owner = self._live()
        found = (_abi.JitcoreSymbolInfo * _abi.jitcore_library_symbols(owner.pointer, None, 0))()
        _abi.jitcore_library_symbols(owner.pointer, found, len(found))
        return [Symbol(decode(s.name), s.address, s.size, SymbolKind(s.kind), s.hidden) for s in found]

    def __repr__(self) -> str:
        return f"<{'closed ' * self.closed}{type(self).__name__} {self._name!r}>"


def _address(library: Owner, symbol: str) -> int:
    address: int = _abi.jitcore_library_symbol(library.pointer, encode(symbol))
    if not address:
        raise KeyError(symbol)
    return address
