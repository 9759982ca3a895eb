"""llvmlite's MCJIT API, on a namespace."""

from __future__ import annotations

import ctypes
import functools
import os
import sys
import threading
import weakref
from collections.abc import Callable
from typing import Any

from .._convert import Bytes, unsigned
from .._kinds import Error, InvalidArgumentError, UndefinedSymbolError
from .._tools import Perf
from ..inputs import Input
from ..namespace import Namespace
from ._llvmlite import definition_in, engine_for, llvmlite, object_bytes, passed_through
from ._target_machine import settings_of

# Programs such as SymPy make an `ExecutionEngine` for each function. Their names are in their namespaces, so
# those with the same settings can share a compiler.
_shared_engine = functools.lru_cache(maxsize=16)(engine_for)


class _ClosedError(Error, ctypes.ArgumentError):
    """llvmlite raises one or the other, by the method."""


class _Member:
    """A module that an engine owns."""

    __slots__ = ("given", "group", "module")

    def __init__(self, given: Any) -> None:
        self.given = given
        # Closing the user's reference makes it forget the module, which the engine may have yet to compile.
        self.module = llvmlite().ModuleRef(given._ptr, given._context)
        self.group: int | None = None


class ExecutionEngine:
    """Owns modules, and compiles and links them. Make one with `create_mcjit_compiler`."""

    # A constructor that fails leaves nothing to close.
    _namespace: Namespace | None = None

    def __init__(self, module: Any, target_machine: Any) -> None:
        _see_process()
        self._lock = threading.RLock()
        self._settings = settings_of(target_machine)
        # These two are keyed by `id`, since a module's hash changes when it is closed.
        self._members: dict[int, _Member] = {}
        self._pending: dict[int, _Member] = {}
        self._unlinked: dict[int, None] = {}
        self._mappings: dict[str, int] = {}
        self._notify: Callable[[Any, bytes], object] | None = None
        self._get_buffer: Callable[[Any], Bytes | None] | None = None
        self._has_code = False
        self._open(Perf.NONE)
        self.add_module(module)

    def _open(self, perf: Perf) -> None:
        this = weakref.proxy(self)
        self._engine = _shared_engine(self._settings, perf)
        self._namespace = Namespace(
            self._engine,
            "mcjit",
            process=True,
            resolver=lambda name: this._resolve(name),
            defer_constructors=True,
            shadowing=True,
        )

    def _live(self) -> Namespace:
        if self._namespace is None:
            raise _ClosedError("this ExecutionEngine is already closed")
        return self._namespace

    @property
    def _modules(self) -> list[Any]:
        """Programs read this, private though it is."""
        return [member.given for member in self._members.values()]

    def add_module(self, module: Any) -> None:
        """Takes ownership of the module. It may still be changed until it is finalized or needed."""
        with self._lock:
            self._live()
            if id(module) in self._members:
                raise KeyError("module already added to this engine")
            if module.closed or module._owned:
                raise InvalidArgumentError("the module is closed, or belongs to another engine")
            if not module.data_layout:
                module.data_layout = self._settings.data_layout
            self._members[id(module)] = self._pending[id(module)] = _Member(module)
            module._owned = True

    def remove_module(self, module: Any) -> None:
        """Gives the module back. Its code is freed once no other module's code uses it."""
        with self._lock:
            namespace, member = self._live(), self._members.pop(id(module))
            self._pending.pop(id(module), None)
            module._owned = False
            if not module.closed:
                member.module.detach()
            if member.group is not None:
                self._unlinked.pop(member.group, None)
                namespace.remove(member.group)

    def add_object_file(self, obj_file: Any) -> None:
        """Adds an `ObjectFileRef`, or the object at a path, which is read at once."""
        is_path = isinstance(obj_file, str | os.PathLike)
        with self._lock:
            if is_path:
                with open(obj_file, "rb") as file:
                    self._add(Input.compiled(file.read(), str(obj_file)))
            else:
                self._add(Input.compiled(object_bytes(obj_file)))

    def add_global_mapping(self, gv: Any, addr: Any) -> None:
        """Gives an address to a function or variable that modules declare."""
        address = addr if isinstance(addr, int) else ctypes.cast(addr, ctypes.c_void_p).value or 0
        with self._lock:
            self._live()
            self._mappings[gv.name] = unsigned(address, "the address")

    def set_object_cache(
        self,
        notify_func: Callable[[Any, bytes], object] | None = None,
        getbuffer_func: Callable[[Any], Bytes | None] | None = None,
    ) -> None:
        """`getbuffer_func` may give a module's object. If not, `notify_func` gets the compiled one."""
        self._live()
        self._notify, self._get_buffer = notify_func, getbuffer_func

    def finalize_object(self) -> None:
        """Compiles and links every module. After an error, the next call tries what is left."""
        with self._lock:
            namespace = self._live()
            while self._pending:
                self._load(next(iter(self._pending.values())))
            for group in list(self._unlinked):
                namespace.link(group)
                self._unlinked.pop(group, None)

    def get_function_address(self, name: str) -> int:
        """Compiles and links what the name needs. The address is 0 if nothing here defines it."""
        with self._lock:
            namespace = self._live()
            if name in self._mappings:
                return self._mappings[name]
            if name not in namespace:
                self._load_definer(name)
                if name not in namespace:
                    self._refuse_local(name)
                    return 0
            return namespace.lookup(name)

    def get_global_value_address(self, name: str) -> int:
        """As `get_function_address`, for a variable or a function."""
        return self.get_function_address(name)

    def run_static_constructors(self) -> None:
        """Runs the constructors that have not run."""
        with self._lock:
            self.finalize_object()
            namespace = self._live()
        namespace.initialize()

    def run_static_destructors(self) -> None:
        """Runs the destructors of the modules whose constructors have run."""
        self._live().finalize()

    @functools.cached_property
    def target_data(self) -> Any:
        self._live()
        return llvmlite().create_target_data(self._settings.data_layout)

    def enable_jit_events(self) -> bool:
        """Writes perf's map file for this engine's code. Gives false if there already is some."""
        with self._lock:
            self._live()
            if not self._has_code:
                self._open(Perf.MAP)
            return not self._has_code

    def _add(self, content: Input) -> int:
        group = self._live().add(content)
        self._unlinked[group] = None
        self._has_code = True
        return group

    def _load(self, member: _Member) -> None:
        """Hands a module to the namespace."""
        if not self._load_cached(member):
            self._load_source(member)

    def _load_cached(self, member: _Member) -> bool:
        cached = self._get_buffer(member.given) if self._get_buffer else None
        if cached is not None:
            self._place(member, Input.compiled(cached, member.module.name))
        return cached is not None

    def _load_source(self, member: _Member) -> None:
        label = member.module.name
        source = Input.ir(member.module.as_bitcode(), label)
        if self._notify is None:
            self._place(member, source)
        else:
            compiled = self._engine.compile(source)
            self._place(member, Input.compiled(compiled, label))
            self._notify(member.given, compiled)

    def _place(self, member: _Member, content: Input) -> None:
        member.group = self._add(content)
        self._pending.pop(id(member.given), None)

    def _load_definer(self, name: str) -> bool:
        """Loads a module that has the name and is not loaded yet, if there is one."""
        for member in self._pending.values():
            if _is_shared(definition_in(member.module, name)):
                self._load(member)
                return True
        return False

    def _resolve(self, name: str) -> int | None:
        if name in self._mappings:
            return self._mappings[name]
        # `add_symbol` and `load_library_permanently` are llvmlite's own, so it has the table.
        return None if self._load_definer(name) else llvmlite().address_of_symbol(name)

    def _refuse_local(self, name: str) -> None:
        """MCJIT may find such a name, so its callers would not expect 0."""
        for member in self._members.values():
            if (value := definition_in(member.module, name)) is not None and not _is_shared(value):
                raise UndefinedSymbolError(
                    f"'{name}' has {value.linkage.name} linkage, so it has no address to look up"
                )

    @property
    def closed(self) -> bool:
        return self._namespace is None

    def close(self) -> None:
        """Frees the code and the modules. Closing again does nothing."""
        self._end(Namespace.close)

    def detach(self) -> None:
        """Closes the engine, and leaves its code in place for good."""
        self._end(Namespace.detach)

    def _end(self, end: Callable[[Namespace], None]) -> None:
        if self._namespace is None:
            return
        with self._lock:
            namespace, self._namespace = self._namespace, None
            members, self._members, self._pending = self._members, {}, {}
        for member in members.values():
            member.given.detach()
            member.module.close()
        if namespace is not None:
            end(namespace)

    def __del__(self, is_finalizing: Callable[[], bool] = sys.is_finalizing) -> None:
        if not is_finalizing():
            self.close()

    def __bool__(self) -> bool:
        return not self.closed

    def __enter__(self) -> ExecutionEngine:
        self._live()
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()


def create_mcjit_compiler(module: Any, target_machine: Any, use_lmm: bool | None = None) -> ExecutionEngine:
    """An engine that owns `module`, for the CPU, features and level of `target_machine`.

    Level 0 means the built-in compiler. `use_lmm` changes nothing: there is one memory manager.
    """
    return ExecutionEngine(module, target_machine)


def _is_shared(definition: Any) -> bool:
    return definition is not None and definition.linkage.name not in (
        "internal",
        "private",
        "available_externally",
    )


@functools.cache
def _see_process() -> None:
    """Once there is an engine, programs expect `address_of_symbol` to search the process."""
    llvmlite().load_library_permanently("")


def __getattr__(name: str) -> Any:
    return passed_through(__name__, name)
