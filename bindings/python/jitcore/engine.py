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
from ._callbacks import as_resolver
from ._convert import address_of, borrow, encode, encode_path
from ._errors import checked, take_string
from ._handle import Handle, Owner
from ._hosted import HostedLibrary, dispose_library
from ._tools import Perf, tool_options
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
        self._owner = Owner(checked(_abi.jitcore_engine_new, options), _abi.jitcore_engine_dispose)

    def link(
        self, name: str, *inputs: Input, imports: Mapping[str, Any] | None = None, exports: Iterable[str] = ()
    ) -> Library:
        """Links a library and runs its constructors.

        An import is an address; or a ctypes function, pointer or variable, or a stub, block or counter, which
        the library keeps alive.
        Each export must be defined, and loads an archive member if need be.
        """
        if isinstance(exports, str):
            raise TypeError("exports must be a list of names, not one name")
        imports = imports or {}
        addresses = [
            (encode(symbol), address_of(value, "an import's address")) for symbol, value in imports.items()
        ]
        wanted = [(encode(symbol),) for symbol in exports]
        owner, _ = self._link(encode(name), inputs, addresses, wanted, imports.values())
        return Library(owner, name)

    def _link(
        self,
        name: bytes,
        inputs: Sequence[tuple[int, bytes, int, bytes | None]],
        imports: Sequence[tuple[bytes, int]],
        exports: Sequence[tuple[bytes]],
        imported: Iterable[object] = (),
    ) -> tuple[Owner, Any]:
        """Gives the library, and a `JitcoreSymbol` for each export."""
        engine, resolver = self._live(), self._resolver
        found = _symbol_array(len(exports))(*exports)
        hosted = []
        for kind, data, _, _ in inputs:
            if kind == _abi.JITCORE_INPUT_LIBRARY and (dependency := self._hosted.get(data)):
                hosted.append(dependency)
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
            if not (imports or resolver or hosted):
                return Owner(pointer, dispose_library), found
            owner = self._hosted[name] = HostedLibrary(pointer, [*imported, resolver, *hosted])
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


# ctypes makes an array type afresh, and slowly, once the last one of that length has been collected.
_input_array = functools.lru_cache(lambda count: _abi.JitcoreInput * count)
_symbol_array = functools.lru_cache(lambda count: _abi.JitcoreSymbol * count)


@functools.cache
def _llvmlite_library() -> bytes | None:
    """Found without importing llvmlite, which would load its LLVM into this process."""
    package = importlib.util.find_spec("llvmlite")
    if package is None or package.origin is None:
        return None
    return encode_path(os.path.join(os.path.dirname(package.origin), "binding", "libllvmlite.so"))
