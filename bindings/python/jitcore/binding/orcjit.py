"""llvmlite's ORC API."""

from __future__ import annotations

import functools
import os
import re
from collections.abc import Iterable
from typing import Any

from .. import _abi
from .._convert import Bytes, encode, unsigned
from .._handle import Handle
from .._kinds import Error, NoSuchLibraryError
from .._owner import Owner, claim
from ..engine import Engine
from ..inputs import Input, source_bytes
from ..library import Library
from ._llvmlite import engine_for, llvmlite, passed_through
from ._target_machine import settings_of


class ResourceTracker(Library):
    """Keeps a library loaded, and knows the addresses that were asked for."""

    __slots__ = ("__dict__", "_addresses")

    def __init__(self, owner: Owner | None, name: str, addresses: dict[str, int]) -> None:
        self._owner = owner
        self._name = name
        self._addresses = addresses

    def __getitem__(self, symbol: str) -> int:
        return self._addresses[symbol]


class LLJIT(Handle):
    """A namespace of libraries. Make one with `create_lljit_compiler`."""

    def __init__(self, engine: Engine) -> None:
        self._engine = engine
        self._owner = claim(Owner(lambda _: engine.close(), pointer=id(engine)))

    def detach(self) -> None:
        self._engine.detach()
        self.close()

    def lookup(self, dylib: str, fn: str) -> ResourceTracker:
        """A new tracker for the library `dylib`, which knows the address of `fn`."""
        if self._owner is None:
            raise AssertionError("Cannot lookup in closed JIT")
        try:
            library, address = self._engine.lookup(dylib, fn)
        except Error as error:
            if str(error).startswith("no such library"):
                raise NoSuchLibraryError(f"No such library `{dylib}'") from None
            raise _in_llvmlites_words(error, dylib, [fn]) from None
        with library:
            return ResourceTracker(library._live(), dylib, {fn: address})

    @functools.cached_property
    def target_data(self) -> Any:
        """llvmlite's `TargetData`, or without llvmlite just the string that it would print as."""
        layout = self._engine.target.data_layout
        try:
            return llvmlite().create_target_data(layout)
        except ImportError:
            return layout


class JITLibraryBuilder:
    """Collects the inputs, imports and exports of a library. Each method but `link` returns the builder."""

    def __init__(self) -> None:
        self._inputs: list[Input] = []
        self._imports: dict[bytes, int] = {}
        self._exports: dict[bytes, int] = {}
        self._export_names: dict[str, int] = {}

    def _add(self, kind: int, data: bytes, label: bytes) -> JITLibraryBuilder:
        position = len(self._inputs)
        self._inputs.append(Input(kind, data, b"%s#%d" % (label, position + 1) if position else label))
        return self

    def add_ir(self, llvmir: object) -> JITLibraryBuilder:
        """Adds LLVM IR: text, bitcode, or anything whose `str` is IR."""
        return self._add(_abi.JITCORE_INPUT_IR, source_bytes(llvmir), b"ir")

    def add_native_assembly(self, asm: object) -> JITLibraryBuilder:
        """Adds assembly for this CPU, in GNU syntax."""
        return self._add(_abi.JITCORE_INPUT_ASSEMBLY, source_bytes(asm), b"asm")

    def add_object_img(self, data: Bytes) -> JITLibraryBuilder:
        """Adds the bytes of an object or an archive."""
        return self._add(_abi.JITCORE_INPUT_OBJECT, bytes(data), b"object")

    def add_object_file(self, file_path: str | os.PathLike[str]) -> JITLibraryBuilder:
        """Adds an object or an archive, which is read at once."""
        with open(file_path, "rb") as file:
            self._inputs.append(Input.compiled(file.read(), str(file_path)))
        return self

    def add_jit_library(self, name: object) -> JITLibraryBuilder:
        """Links against a live library, and keeps it alive. An empty name means the process."""
        self._inputs.append(Input.library(str(name)) if str(name) else Input.process())
        return self

    def add_current_process(self) -> JITLibraryBuilder:
        """Lets the code see the symbols of the process."""
        return self.add_jit_library("")

    def import_symbol(self, name: object, address: int) -> JITLibraryBuilder:
        """Defines `name` as `address`."""
        self._imports[encode(str(name))] = unsigned(address, "an import's address")
        return self

    def export_symbol(self, name: object) -> JITLibraryBuilder:
        """Asks for the address of `name`, which the tracker will know."""
        name = str(name)
        self._export_names[name] = self._exports.setdefault(encode(name), len(self._exports))
        return self

    def link(self, lljit: LLJIT, library_name: Any) -> ResourceTracker:
        """Links the library and runs its constructors."""
        name, exports = encode(str(library_name)), self._export_names
        if lljit._owner is None:
            raise AssertionError("Cannot add to closed JIT")
        if not name:
            raise AssertionError("Library cannot be empty")
        addresses: dict[str, int] = {}
        tracker = ResourceTracker(None, library_name, addresses)
        try:
            found = lljit._engine._link(tracker, name, self._inputs, self._imports, self._exports)
            for symbol, index in exports.items():
                addresses[symbol] = found[2 * index + 1]
        except Error as error:
            raise _in_llvmlites_words(error, library_name, exports) from None
        except BaseException:
            tracker.close()
            raise
        return tracker


def create_lljit_compiler(
    target_machine: Any = None, *, use_jit_link: bool = False, suppress_errors: bool = False
) -> LLJIT:
    """A JIT for this machine, or for the CPU, features and level of an llvmlite `target_machine`.

    The two flags change nothing: there is one linker, and it never prints.
    """
    return LLJIT(engine_for(None if target_machine is None else settings_of(target_machine)))


def _in_llvmlites_words(error: Error, library: str, wanted: Iterable[str]) -> Error:
    """Programs match on llvmlite's messages, so those come first. jitcore's own, which say more, follow."""
    message = str(error)
    if found := re.match(r"library name '(.*)' is already in use", message):
        return type(error)(f"Library name `{found[1]}' is already in use.")
    if found := re.match(r"no such library: '(.*)'", message):
        return type(error)(f"Failed to find library `{found[1]}'.")
    if found := re.match(r"library '.*' does not define '(.*)'", message):
        return type(error)("Symbols not found: [ {} ]".format(found[1].replace("', '", ", ")))
    if found := re.match(r"duplicate definition of symbol .* and in (.*)", message):
        return type(error)(f"In {found[1]}, {message}")
    if message.startswith("undefined symbol"):
        return type(error)(
            f"Failed to materialize symbols: {{ ({library}, {{ {', '.join(wanted)} }}) }}\n{message}"
        )
    if re.match(r".*: not recognized as a valid object file", message):
        return type(error)(f"The file was not recognized as a valid object file\n{message}")
    return error


def __getattr__(name: str) -> Any:
    return passed_through(__name__, name)
