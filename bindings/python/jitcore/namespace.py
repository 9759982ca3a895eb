"""Modules that see each other's names, and are compiled and linked as they are needed."""

from __future__ import annotations

import ctypes
import functools
import itertools
import weakref
from collections.abc import Callable, Iterable, Mapping
from typing import Any, NamedTuple

from . import _abi, _cancel
from ._callbacks import callback, function_at
from ._convert import Lent, address_of, decode, encode, unsigned
from ._errors import checked
from ._handle import Handle
from ._hosted import HostedLibrary
from ._kinds import Error, InvalidArgumentError, error_from
from ._layout import layout
from ._owner import claim
from .engine import Engine
from .inputs import Input, not_an_input
from .library import Library

_pack_definition = layout(_abi.JitcoreDefinition, "name address flags").pack


class Definition(NamedTuple):
    """A name that a module defines. `weak` also stands for COMDAT and common."""

    name: str
    function: bool = False
    weak: bool = False
    hidden: bool = False


class _NamespaceOwner(HostedLibrary):
    __slots__ = ("held",)
    # The libraries that functions hold, which may outlive their modules.
    held: weakref.WeakSet[HostedLibrary]

    _finalize = staticmethod(functools.partial(checked, _abi.jitcore_namespace_finalize))

    def finalize(self) -> None:
        super().finalize()
        for library in [*self.held]:
            library.finalize()


class Namespace(Handle):
    """Threads may share it. Adding a module gives its group, a number by which it is removed.

    The code sees the other modules; then `resolver`, which gives what an import can be, or `None`; then the
    `dependencies`; and then the process, if `process` is set. With `redefinable`, a module may define a
    function again, and existing callers reach the new one. With `defer_constructors`, only `initialize` runs
    them. With `shadowing`, a module may define any name again, for lookups and later links alone.

    If a lazy call fails, `on_failure` gets the name and the error, and gives a function to call in its place.
    Without one, the call returns 0, and the error is raised when the `function` that was called returns.
    """

    __slots__ = ("_engine_libraries", "_keys", "_next_key", "_suppliers")
    # Or Python would iterate by indexing with numbers.
    __iter__ = None

    def __init__(
        self,
        engine: Engine,
        name: str = "main",
        *,
        dependencies: Iterable[Namespace] = (),
        process: bool = False,
        resolver: Callable[[str], object] | None = None,
        redefinable: bool = False,
        defer_constructors: bool = False,
        shadowing: bool = False,
        on_failure: Callable[[str, Error], object] | None = None,
    ) -> None:
        self._owner = None
        others = [dependency._live() for dependency in dependencies]
        keeps: list[object] = [engine._resolver, *others]
        suppliers: dict[int, Callable[[], Input]] = {}
        self._suppliers, self._next_key, self._engine_libraries = suppliers, itertools.count(), engine._hosted
        self._keys: dict[int, list[int]] = {}

        def supply(key: int, request: int) -> None:
            # Another thread may have removed the module.
            if supplier := suppliers.get(key):
                content = supplier()
                checked(_abi.jitcore_supply, request, _packed(content))

        def fail(symbol: bytes, message: int) -> int:
            if on_failure is None:
                raise error_from(message)
            if (substitute := on_failure(decode(symbol), error_from(message))) is None:
                return 0
            return keep(substitute, "the failure handler's address")

        def resolve(symbol: bytes, address: Any) -> int:
            if resolver is None or (found := resolver(decode(symbol))) is None:
                return _abi.JITCORE_RESOLVED_NOTHING
            address[0] = keep(found, "the resolver's address")
            return _abi.JITCORE_RESOLVED_ADDRESS

        kept: dict[int, object] = {}

        def keep(value: object, what: str) -> int:
            if type(value) is not int:
                kept[id(value)] = value
            return address_of(value, what)

        options = _abi.JitcoreNamespaceOptions(ctypes.sizeof(_abi.JitcoreNamespaceOptions), name=encode(name))
        pointers = (ctypes.c_void_p * len(others))(*(other.pointer for other in others))
        options.dependencies, options.dependency_count = ctypes.addressof(pointers), len(others)
        options.supplier = callback(_abi.JitcoreSupplier, supply)
        options.on_failure = callback(_abi.JitcoreFailureHandler, fail)
        if resolver is not None:
            options.resolver = callback(_abi.JitcoreNamespaceResolver, resolve, _abi.JITCORE_RESOLVED_FAILURE)
        options.flags = (
            _abi.JITCORE_NAMESPACE_PROCESS * bool(process)
            | _abi.JITCORE_NAMESPACE_REDEFINABLE * bool(redefinable)
            | _abi.JITCORE_NAMESPACE_DEFER_CONSTRUCTORS * bool(defer_constructors)
            | _abi.JITCORE_NAMESPACE_SHADOWING * bool(shadowing)
        )
        keeps.append(options)
        owner, live_engine = _NamespaceOwner(_abi.jitcore_namespace_dispose, keeps), engine._live()
        owner.held = weakref.WeakSet()
        owner.acquire(_abi.jitcore_namespace_new, live_engine.pointer, ctypes.byref(options)).register()
        owner.reaches_stubs = True
        self._owner = claim(owner)

    def _call(self, function: Any, *arguments: Any) -> Any:
        if not _cancel.is_armed:
            _cancel.arm()
        owner = self._live()
        return checked(function, owner.pointer, *arguments)

    def add(self, module: Input, group: int | None = None) -> int:
        """Takes the names of an object, IR or assembly. It is compiled and linked when it is needed."""
        return int(self._call(_abi.jitcore_namespace_add, _packed(module), _group(group or 0)))

    def define(
        self, addresses: Mapping[str, Any] | Mapping[Definition, Any], group: int | None = None
    ) -> int:
        """Adds names for what an import can be. Those objects live as long as the namespace."""
        lent = Lent()
        packed = [_definition(lent, it, address_of(value, "an address")) for it, value in addresses.items()]
        self._live().keeps.extend(value for value in addresses.values() if type(value) is not int)
        return int(
            self._call(_abi.jitcore_namespace_define, b"".join(packed), len(packed), _group(group or 0))
        )

    def declare(
        self,
        definitions: Iterable[Definition],
        supplier: Callable[[], Input],
        group: int | None = None,
        *,
        has_constructors: bool = False,
    ) -> int:
        """Adds a module whose content `supplier` gives when one of the definitions is first needed."""
        lent, key = Lent(), next(self._next_key)
        packed = [_definition(lent, definition, 0) for definition in definitions]
        arguments = b"".join(packed), len(packed), key, bool(has_constructors), _group(group or 0)
        self._suppliers[key] = supplier
        try:
            group = int(self._call(_abi.jitcore_namespace_declare, *arguments))
        except Error:
            del self._suppliers[key]
            raise
        self._keys.setdefault(group, []).append(key)
        return group

    def link_against(self, *inputs: Input) -> None:
        """Links the inputs now. Modules may then use what they define, shared libraries included."""
        packed = b"".join(map(_packed, inputs))
        names = (each._data for each in inputs if each._kind == _abi.JITCORE_INPUT_LIBRARY)
        self._live().keeps.extend(claim(it) for it in map(self._engine_libraries.get, names) if it)
        self._call(_abi.jitcore_namespace_link_against, packed, len(inputs))

    def _find(self, symbol: str, lazy: bool, library: Any) -> int:
        if not _cancel.is_armed:
            _cancel.arm()
        owner, address = self._live(), ctypes.c_uint64()
        lookup = _abi.jitcore_namespace_lookup_lazy if lazy else _abi.jitcore_namespace_lookup
        checked(lookup, owner.pointer, encode(symbol), address, library)
        return address.value

    def _hold(self, symbol: str, lazy: bool) -> tuple[HostedLibrary, int]:
        space: Any = self._live()
        owner, handle = HostedLibrary(_abi.jitcore_library_dispose, [space]), ctypes.c_void_p()
        owner.reaches_stubs = True
        space.held.add(owner)
        try:
            return owner, self._find(symbol, lazy, ctypes.byref(handle))
        finally:
            owner.pointer = handle.value or 0

    def lookup(self, symbol: str, *, lazy: bool = False) -> int:
        """An address, valid until its module is removed. With `lazy`, the first call does the lookup."""
        return self._find(symbol, lazy, None)

    def __getitem__(self, symbol: str) -> int:
        """As `lookup`, but a name that no module defines is a `KeyError`."""
        if symbol not in self:
            raise KeyError(symbol)
        return self._find(symbol, False, None)

    def __contains__(self, symbol: str) -> bool:
        owner = self._live()
        return bool(_abi.jitcore_namespace_contains(owner.pointer, encode(symbol)))

    def function(self, symbol: str, result: Any, *parameters: Any, lazy: bool = False) -> Any:
        """A ctypes function that stays callable after `remove` and `close`. Types are as for ctypes."""
        owner, address = self._hold(symbol, lazy)
        return function_at(address, result, parameters, owner, True)

    def library(self, symbol: str) -> Library:
        """The library that the symbol's module was linked into."""
        owner, _ = self._hold(symbol, False)
        if not owner.pointer:
            raise InvalidArgumentError(f"{symbol!r} is an address of the host's")
        return Library(claim(owner), symbol)

    def link(self, group: int) -> None:
        """Does for each module of the group what a lookup of one of its names would."""
        self._call(_abi.jitcore_namespace_link, _group(group))

    def initialize(self) -> None:
        """Links the modules that have constructors or destructors, and starts those not yet started."""
        self._call(_abi.jitcore_namespace_initialize)

    def finalize(self) -> None:
        """Runs every module's destructors now, and leaves the code in place."""
        self._call(_abi.jitcore_namespace_finalize)

    def merge(self, group: int, into: int) -> None:
        """Moves the modules of one group to another."""
        self._call(_abi.jitcore_namespace_merge, _group(group), _group(into))
        if keys := self._keys.pop(group, None):
            self._keys.setdefault(into, []).extend(keys)

    def remove(self, group: int) -> None:
        """Frees the names of the group's modules at once, and their code when nothing uses it."""
        keys = self._keys.pop(group, ())
        try:
            self._call(_abi.jitcore_namespace_remove, _group(group))
        finally:
            for key in keys:
                del self._suppliers[key]


def _group(group: int) -> int:
    return unsigned(group, "the group")


def _packed(module: Input) -> bytes:
    if type(module) is not Input:
        raise not_an_input(module)
    return module._packed


def _definition(lent: Lent, definition: Definition | str, address: int) -> bytes:
    if isinstance(definition, str):
        return _pack_definition(lent.data(encode(definition)), address, 0)
    name, function, weak, hidden = definition
    flags = (
        _abi.JITCORE_DEFINITION_FUNCTION * bool(function)
        | _abi.JITCORE_DEFINITION_WEAK * bool(weak)
        | _abi.JITCORE_DEFINITION_HIDDEN * bool(hidden)
    )
    return _pack_definition(lent.text(name), address, flags)
