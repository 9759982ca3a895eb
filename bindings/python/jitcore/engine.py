"""A namespace of libraries, and the compiler for their IR and assembly."""

from __future__ import annotations

import ctypes
import functools
import importlib.util
import math
import os
import weakref
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, NamedTuple

from . import _abi
from ._convert import borrow, decode, encode, encode_path, unsigned
from ._errors import checked, take_string
from ._handle import Handle, Owner
from ._resolver import Resolver
from .inputs import Input
from .library import Library

_LEVELS = dict(
    enumerate((_abi.JITCORE_LEVEL_O0, _abi.JITCORE_LEVEL_O1, _abi.JITCORE_LEVEL_O2, _abi.JITCORE_LEVEL_O3))
)


class Target(NamedTuple):
    """What an engine compiles IR for, as LLVM spells it."""

    triple: str
    data_layout: str
    cpu: str
    features: str
    llvm_version: int


class _Kept(list[object]):
    """The Python objects that a library's code may use. Unlike a plain list, it can be referred to weakly."""


class Engine(Handle):
    """Links libraries and finds them by name. Threads may share it, and its libraries may outlive it.

    `resolver` is asked last for each missing symbol, and gives an address or `None`. The other arguments say
    how IR and assembly are compiled: `level` is 0 to 3, `passes` is as for `opt -passes`, `cpu` defaults to
    this machine's, `features` is as in `"+avx2,-fma"`, `llvm` is a major version or a library, and
    `time_limit` is in seconds for each input.
    """

    __slots__ = ("_kept", "_resolver")

    def __init__(
        self,
        *,
        resolver: Callable[[str], int | None] | None = None,
        level: int = 2,
        passes: str | None = None,
        cpu: str | None = None,
        features: str | None = None,
        llvm: int | str | os.PathLike[str] | None = None,
        time_limit: float | None = None,
    ) -> None:
        if level not in _LEVELS:
            raise ValueError(f"level is {level!r}, not 0, 1, 2 or 3")
        options = _abi.JitcoreOptions(ctypes.sizeof(_abi.JitcoreOptions), level=_LEVELS[level])
        options.passes, options.cpu, options.features = (
            None if text is None else encode(text) for text in (passes, cpu, features)
        )
        options.extra_llvm = _llvmlite_library()
        if llvm is not None:
            options.llvm = encode_path(str(llvm) if isinstance(llvm, int) else llvm)
        if time_limit is not None:
            if not time_limit > 0:
                raise ValueError(f"time_limit is {time_limit}, not a positive number")
            options.compile_time_limit_ms = math.ceil(min(time_limit * 1000, 0xFFFF_FFFF))
        self._kept = weakref.WeakValueDictionary[str, _Kept]()
        self._resolver = None if resolver is None else Resolver(resolver)
        if self._resolver:
            options.resolver = self._resolver.function
        self._owner = Owner(checked(_abi.jitcore_engine_new, options), _abi.jitcore_engine_dispose)

    def link(
        self, name: str, *inputs: Input, imports: Mapping[str, Any] | None = None, exports: Iterable[str] = ()
    ) -> Library:
        """Links a library and runs its constructors.

        An import is an address; or a ctypes function, pointer or variable, which the library keeps alive.
        Each export must be defined, and loads an archive member if need be.
        """
        if isinstance(exports, str):
            raise TypeError("exports must be a list of names, not one name")
        imports = imports or {}
        addresses = [(encode(symbol), _address_of(value)) for symbol, value in imports.items()]
        kept = _Kept([*imports.values(), self._resolver])
        kept += (self._kept.get(decode(it.data)) for it in inputs if it.kind == _abi.JITCORE_INPUT_LIBRARY)
        owner, _ = self._link(encode(name), inputs, addresses, [(encode(symbol),) for symbol in exports])
        owner.keeps = self._kept[name] = kept
        owner.calls_python = any(item is not None for item in kept)
        return Library(owner, name)

    def _link(
        self,
        name: bytes,
        inputs: Sequence[tuple[int, bytes, int, bytes | None]],
        imports: Sequence[tuple[bytes, int]],
        exports: Sequence[tuple[bytes]],
    ) -> tuple[Owner, Any]:
        """Gives the library, and a `JitcoreSymbol` for each export."""
        engine, resolver = self._live(), self._resolver
        found = _symbol_array(len(exports))(*exports)
        try:
            pointer = checked(
                _abi.jitcore_link,
                engine.pointer,
                name,
                _input_array(len(inputs))(*inputs),
                len(inputs),
                _symbol_array(len(imports))(*imports) if imports else None,
                len(imports),
                found,
                len(exports),
            )
            return Owner(pointer, _dispose_library, None, bool(imports or resolver)), found
        finally:
            if resolver:
                resolver.raise_pending()

    def lookup(self, library: str, symbol: str) -> tuple[Library, int]:
        """A new handle to a live library, and the address of one of its symbols."""
        engine, address, kept = self._live(), ctypes.c_uint64(), self._kept.get(library)
        pointer = checked(_abi.jitcore_lookup, engine.pointer, encode(library), encode(symbol), address)
        return Library(Owner(pointer, _dispose_library, kept, True), library), address.value

    def compile(self, source: Input) -> bytes:
        """The ELF object that IR or assembly compiles to."""
        engine, size = self._live(), ctypes.c_size_t()
        pointer = checked(_abi.jitcore_compile, engine.pointer, _abi.JitcoreInput(*source))
        compiled = Owner(pointer, _abi.jitcore_compiled_dispose)
        return bytes(borrow(_abi.jitcore_compiled_bytes(compiled.pointer, size), size.value))

    @property
    def target(self) -> Target:
        engine = self._live()

        def ask(which: int) -> str:
            return take_string(checked(_abi.jitcore_engine_target, engine.pointer, which))

        return Target(
            ask(_abi.JITCORE_TARGET_TRIPLE),
            ask(_abi.JITCORE_TARGET_DATA_LAYOUT),
            ask(_abi.JITCORE_TARGET_CPU),
            ask(_abi.JITCORE_TARGET_FEATURES),
            int(ask(_abi.JITCORE_TARGET_LLVM_VERSION)),
        )


_dispose_library = functools.partial(checked, _abi.jitcore_library_dispose)

# ctypes makes an array type afresh, and slowly, once the last one of that length has been collected.
_input_array = functools.lru_cache(lambda count: _abi.JitcoreInput * count)
_symbol_array = functools.lru_cache(lambda count: _abi.JitcoreSymbol * count)


def _address_of(value: Any) -> int:
    if hasattr(value, "__index__"):
        return unsigned(value, "an import's address")
    if hasattr(value, "restype") or isinstance(value, ctypes._Pointer | ctypes.c_void_p | ctypes.c_char_p):
        return ctypes.cast(value, ctypes.c_void_p).value or 0
    return ctypes.addressof(value)


@functools.cache
def _llvmlite_library() -> bytes | None:
    """Found without importing llvmlite, which would load its LLVM into this process."""
    package = importlib.util.find_spec("llvmlite")
    if package is None or package.origin is None:
        return None
    return encode_path(os.path.join(os.path.dirname(package.origin), "binding", "libllvmlite.so"))
