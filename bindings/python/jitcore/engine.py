"""A set of named libraries, and the compiler for their IR and assembly."""

from __future__ import annotations

import ctypes
import functools
import importlib.util
import math
import os
import threading
import weakref
from array import array
from collections.abc import Callable, Iterable, Mapping, Sequence
from enum import IntEnum
from itertools import starmap
from typing import Any, Literal, NamedTuple

from . import _abi, _cancel
from ._callbacks import as_resolver
from ._convert import BYTES_HEADER, address_of, borrow, encode, encode_path
from ._errors import checked, dispose_string, take_error, thread
from ._handle import Handle
from ._hosted import HostedLibrary, LibraryOwner
from ._owner import Owner, checked_text, claim
from ._tools import Perf, tool_options
from .inputs import Input, not_an_input
from .library import Library

_link, _dispose, _INPUT_LIBRARY = _abi.jitcore_link, _abi.jitcore_library_dispose, _abi.JITCORE_INPUT_LIBRARY
_LEVELS = {
    None: 0,
    0: _abi.JITCORE_LEVEL_O0,
    1: _abi.JITCORE_LEVEL_O1,
    2: _abi.JITCORE_LEVEL_O2,
    3: _abi.JITCORE_LEVEL_O3,
    "tiered": _abi.JITCORE_LEVEL_TIERED,
}


class Compiler(IntEnum):
    BUILT_IN = _abi.JITCORE_COMPILER_BUILT_IN
    LLVM = _abi.JITCORE_COMPILER_LLVM


class Compiled(NamedTuple):
    """An ELF object, and the compiler that made it."""

    object: bytes
    compiler: Compiler


class Target(NamedTuple):
    """What an engine compiles IR for, as LLVM spells it."""

    triple: str
    data_layout: str
    cpu: str
    features: str
    llvm_version: int


class _Linking(threading.local):
    """What the innermost link of each thread keeps alive, for its resolver to add to."""

    keeps: Any = None


_linking = _Linking()


class Engine(Handle):
    """Links libraries and finds them by name. Threads may share it, and its libraries may outlive it.

    `resolver` is asked last for each missing symbol, and gives what an import can be, or `None`. The next
    arguments say how IR and assembly are compiled: `level` is 0 for the built-in compiler, 1 to 3 for LLVM,
    or `"tiered"` for one and then the other; by default it is 2, or 0 if there is no LLVM. `passes` is as for
    `opt -passes`, `cpu` defaults to this machine's, `features` is as in `"+avx2,-fma"`, `llvm` is a major
    version, a library or `"none"`, and `time_limit` is in seconds for each input.

    `debugger` says whether debuggers are told of the code: by default, if it has debug information or one is
    attached.
    """

    __slots__ = ("_hosted", "_resolver")

    def __init__(
        self,
        *,
        resolver: Callable[[str], object] | None = None,
        level: int | Literal["tiered"] | None = None,
        passes: str | None = None,
        cpu: str | None = None,
        features: str | None = None,
        llvm: int | str | os.PathLike[str] | None = None,
        time_limit: float | None = None,
        debugger: bool | None = None,
        perf: Perf = Perf.NONE,
    ) -> None:
        if level not in _LEVELS:
            raise ValueError(f"level is {level!r}, not 0, 1, 2, 3 or 'tiered'")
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
        self._resolver = None
        if resolver is not None:
            # A namespace's links keep the resolver, and so this list.
            answers: list[object] = []
            self._resolver = as_resolver(resolver, lambda it: (_linking.keeps or answers).append(it))
            options.resolver = self._resolver
        engine = Owner(_abi.jitcore_engine_dispose).acquire(_abi.jitcore_engine_new, ctypes.byref(options))
        self._owner = claim(engine)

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
        library = Library(None, name)
        try:
            self._link(library, encode(name), inputs, addresses, wanted, imports)
        except BaseException:
            library.close()
            raise
        return library

    def _link(
        self,
        library: Library,
        name: bytes,
        inputs: Sequence[Input],
        imports: dict[bytes, int] | None,
        exports: dict[bytes, int] | None,
        imported: Mapping[str, object] | None = None,
    ) -> Sequence[int]:
        """Opens `library`, and gives a `JitcoreSymbol` for each export."""
        if not _cancel.is_armed:
            _cancel.arm()
        engine, resolver = self._live(), self._resolver
        given, found = _symbols(imports) if imports else _NONE, _symbols(exports) if exports else _NONE
        packed = []
        keeps: list[object] = [*imported.values()] if imported else []
        for each in inputs:
            if type(each) is not Input:
                raise not_an_input(each)
            packed.append(each._packed)
            if each._kind == _INPUT_LIBRARY and (dependency := self._hosted.get(each._data)):
                keeps.append(claim(dependency))
        hosted = HostedLibrary(_dispose, keeps) if imports or resolver or keeps else None
        owner, error = hosted or LibraryOwner(_dispose), ctypes.c_void_p()
        arguments = (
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
            if hosted:
                self._link_hosted(hosted, name, arguments[:-1])
            elif thread.raised:
                checked(_link, *arguments[:-1], into=owner)
            else:
                # This is `checked`, for the usual link, where a callback can raise only by making it fail.
                (owner.pointer,) = starmap(_link, [arguments])
                if not owner.pointer:
                    raise thread.raised.pop() if thread.raised else take_error(error)
            # A signal that came during the link is handled as this call starts.
            library._owner = claim(owner)
        except BaseException:
            try:
                dispose_string(error)
            finally:
                owner.abandon()
            raise
        return found

    def _link_hosted(self, library: HostedLibrary, name: bytes, arguments: tuple[Any, ...]) -> None:
        library.keeps.append(self._resolver)
        outer = _linking.keeps
        try:
            _linking.keeps = library.keeps
            checked(_link, *arguments, into=library)
        finally:
            _linking.keeps = outer
        library.register()
        self._hosted[name] = library

    def lookup(self, library: str, symbol: str) -> tuple[Library, int]:
        """A new handle to a live library, and the address of one of its symbols."""
        engine, address, name = self._live(), ctypes.c_uint64(), encode(library)
        first = self._hosted.get(name)
        hosted = HostedLibrary(_dispose, [claim(first)]) if first else None
        owner = hosted or LibraryOwner(_dispose)
        try:
            checked(_abi.jitcore_lookup, engine.pointer, name, encode(symbol), address, into=owner)
            if hosted:
                hosted.register()
            return Library(claim(owner), library), address.value
        except BaseException:
            owner.abandon()
            raise

    def compile(self, source: Input) -> bytes:
        """The ELF object that IR or assembly compiles to."""
        return self.compile_detailed(source).object

    def compile_detailed(self, source: Input) -> Compiled:
        """As `compile`, and also says which compiler made the object."""
        if type(source) is not Input:
            raise not_an_input(source)
        if not _cancel.is_armed:
            _cancel.arm()
        engine, size = self._live(), ctypes.c_size_t()
        compiled = Owner(_abi.jitcore_compiled_dispose)
        compiled.acquire(_abi.jitcore_compile, engine.pointer, source._packed)
        data = bytes(borrow(_abi.jitcore_compiled_bytes(compiled.pointer, size), size.value))
        return Compiled(data, Compiler(_abi.jitcore_compiled_compiler(compiled.pointer)))

    @property
    def target(self) -> Target:
        engine = self._live()

        def ask(which: int) -> str:
            return checked_text(_abi.jitcore_engine_target, engine.pointer, which)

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
