"""A namespace of libraries, and the compiler for their IR and assembly."""

from __future__ import annotations

import ctypes
import functools
import importlib.util
import math
import os
import weakref
from array import array
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, NamedTuple

from . import _abi
from ._callbacks import as_resolver
from ._convert import BYTES_HEADER, address_of, borrow, encode, encode_path
from ._errors import Error, checked, take_string
from ._handle import Handle, Owner
from ._hosted import HostedLibrary, dispose_library
from ._tools import Perf, tool_options
from .inputs import Input, not_an_input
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


class Engine(Handle):
    """Links libraries and finds them by name. Threads may share it, and its libraries may outlive it.

    `resolver` is asked last for each missing symbol, and gives an address or `None`. The next arguments say
    how IR and assembly are compiled: `level` is 0 to 3, `passes` is as for `opt -passes`, `cpu` defaults to
    this machine's, `features` is as in `"+avx2,-fma"`, `llvm` is a major version or a library, and
    `time_limit` is in seconds for each input.

    `debugger` says whether debuggers are told of the code: by default, if it has debug information or one is
    attached.
    """

    __slots__ = ("_hosted", "_resolver")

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
        debugger: bool | None = None,
        perf: Perf = Perf.NONE,
    ) -> None:
        if level not in _LEVELS:
            raise ValueError(f"level is {level!r}, not 0, 1, 2 or 3")
        options = _abi.JitcoreOptions(ctypes.sizeof(_abi.JitcoreOptions), level=_LEVELS[level])
        options.passes, options.cpu, options.features = (
            None if text is None else encode(text) for text in (passes, cpu, features)
        )
        options.debugger, options.perf = tool_options(debugger, perf)
        options.extra_llvm = _llvmlite_library()
        if llvm is not None:
            options.llvm = encode_path(str(llvm) if isinstance(llvm, int) else llvm)
        if time_limit is not None:
            if not time_limit > 0:
                raise ValueError(f"time_limit is {time_limit}, not a positive number")
            options.compile_time_limit_ms = math.ceil(min(time_limit * 1000, 0xFFFF_FFFF))
        self._hosted = weakref.WeakValueDictionary[bytes, HostedLibrary]()
        self._resolver = None if resolver is None else as_resolver(resolver)
        if self._resolver:
            options.resolver = self._resolver.function
        self._owner = Owner(
            checked(_abi.jitcore_engine_new, ctypes.byref(options)), _abi.jitcore_engine_dispose
        )

    def link(
        self, name: str, *inputs: Input, imports: Mapping[str, Any] | None = None, exports: Iterable[str] = ()
    ) -> Library:
        """Links a library and runs its constructors.

        An import is an address; or a ctypes function, pointer or variable, or a stub, block or counter, which
        the library keeps alive.
        Each export must be defined, and loads an archive member if need be.
        """
        if not isinstance(name, str):
            raise TypeError(f"the library's name comes first, and must be a str, not {type(name).__name__}")
        if isinstance(exports, str):
            raise TypeError("exports must be a list of names, not one name")
        addresses = None
        if imports:
            addresses = {
                encode(it): address_of(value, "an import's address") for it, value in imports.items()
            }
        wanted = dict.fromkeys(map(encode, exports), 0) if exports else None
        owner, _ = self._link(encode(name), inputs, addresses, wanted, imports)
        return Library(owner, name)

    def _link(
        self,
        name: bytes,
        inputs: Sequence[Input],
        imports: dict[bytes, int] | None,
        exports: dict[bytes, int] | None,
        imported: Mapping[str, object] | None = None,
    ) -> tuple[Owner, Sequence[int]]:
        """Gives the library, and a `JitcoreSymbol` for each export."""
        engine, resolver, error = self._owner or self._live(), self._resolver, ctypes.c_void_p()
        given, found = _symbols(imports) if imports else _NONE, _symbols(exports) if exports else _NONE
        packed, hosted = [], []
        for each in inputs:
            if type(each) is not Input:
                raise not_an_input(each)
            packed.append(each._packed)
            if each._kind == _abi.JITCORE_INPUT_LIBRARY and (dependency := self._hosted.get(each._data)):
                hosted.append(dependency)
        pointer = _abi.jitcore_link(
            engine.pointer,
            name,
            b"".join(packed),
            len(packed),
            given.buffer_info()[0],
            len(given) // 2,
            found.buffer_info()[0],
            len(found) // 2,
            error,
        )
        try:
            if not pointer:
                raise Error(take_string(error.value or 0))
            if not (imports or resolver or hosted):
                return Owner(pointer, dispose_library), found
            kept = [*(imported or {}).values(), resolver, *hosted]
            owner = self._hosted[name] = HostedLibrary(pointer, kept)
            return owner, found
        finally:
            if resolver:
                resolver.raise_pending()

    def lookup(self, library: str, symbol: str) -> tuple[Library, int]:
        """A new handle to a live library, and the address of one of its symbols."""
        engine, address, hosted = self._live(), ctypes.c_uint64(), self._hosted.get(encode(library))
        pointer = checked(_abi.jitcore_lookup, engine.pointer, encode(library), encode(symbol), address)
        owner = HostedLibrary(pointer, [hosted]) if hosted else Owner(pointer, dispose_library)
        return Library(owner, library), address.value

    def compile(self, source: Input) -> bytes:
        """The ELF object that IR or assembly compiles to."""
        if type(source) is not Input:
            raise not_an_input(source)
        engine, size = self._live(), ctypes.c_size_t()
        pointer = checked(_abi.jitcore_compile, engine.pointer, source._packed)
        compiled = Owner(pointer, _abi.jitcore_compiled_dispose)
        return bytes(borrow(_abi.jitcore_compiled_bytes(compiled.pointer, size), size.value))

    @property
    def target(self) -> Target:
        engine = self._live()

        def ask(which: int) -> str:
            return take_string(checked(_abi.jitcore_engine_target, engine.pointer, which))

        return Target(
            ask(_abi.JITCORE_PROPERTY_TRIPLE),
            ask(_abi.JITCORE_PROPERTY_DATA_LAYOUT),
            ask(_abi.JITCORE_PROPERTY_CPU),
            ask(_abi.JITCORE_PROPERTY_FEATURES),
            int(ask(_abi.JITCORE_PROPERTY_LLVM_VERSION)),
        )


_NONE = array("Q")


def _symbols(addresses: dict[bytes, int]) -> array[int]:
    """An array of `JitcoreSymbol`, which borrows the names."""
    symbols = _NONE[:]
    for name, address in addresses.items():
        symbols.append(id(name) + BYTES_HEADER)
        symbols.append(address)
    return symbols


@functools.cache
def _llvmlite_library() -> bytes | None:
    """Found without importing llvmlite, which would load its LLVM into this process."""
    package = importlib.util.find_spec("llvmlite")
    if package is None or package.origin is None:
        return None
    return encode_path(os.path.join(os.path.dirname(package.origin), "binding", "libllvmlite.so"))
