"""What replaces parts of `numba.core.codegen`.

Numba finalizes a module for every function that it meets, and then copies that function into its callers. So
most modules never need machine code, and here they stay with llvmlite until one of their names is wanted.
"""

import ctypes
import itertools
from types import SimpleNamespace
from typing import Any

import llvmlite.binding as llvm
from numba.core import codegen, config

from .binding._llvmlite import definition_in
from .binding.executionengine import ExecutionEngine, _Member
from .inputs import Input


class LazyEngine(ExecutionEngine):
    def __init__(self, module: Any, target_machine: Any, use_lmm: bool | None = None) -> None:
        self._definers: dict[str, _Member] = {}
        self._cells: list[ctypes.c_size_t] = []
        self._machine = target_machine
        super().__init__(module, target_machine)

    def add_module_with_names(self, module: Any) -> list[str]:
        """Gives the names that the module defines."""
        values = itertools.chain(module.functions, module.global_variables)
        defined = {value.name: value for value in values if not value.is_declaration}
        with self._lock:
            self.add_module(module)
            member, namespace = self._members[id(module)], self._live()
            shadows = False
            for name, value in defined.items():
                linkage = value.linkage
                if linkage in (llvm.Linkage.internal, llvm.Linkage.private):
                    continue
                first = self._definers.setdefault(name, member)
                if linkage == llvm.Linkage.external and (first is not member or name in namespace):
                    # The newer must prevail, so the two cannot wait to be loaded in any order.
                    if first is not member and first.group is None:
                        self._load_source(first)
                    shadows = True
            if shadows:
                self._load_source(member)
        return list(defined)

    def set_object_cache(self, notify_func: Any = None, getbuffer_func: Any = None) -> None:
        """Numba wants every object, though it saves few. `_get_compiled_object` makes those."""
        super().set_object_cache(None, getbuffer_func)

    def finalize_object(self) -> None:
        """Only loads cached objects, whose modules are empty and so do not tell their names."""
        with self._lock:
            for member in list(self._pending.values()):
                if not self._load_cached(member) and config.LLVM_PASS_TIMINGS and member.group is None:
                    # Numba can time only the passes that run in this process, during this call.
                    self._place(member, Input.compiled(self._machine.emit_object(member.module)))
            self._pending.clear()

    def get_global_value_address(self, name: str) -> int:
        """Numba stores each function's environment in a common variable. That needs none of its code."""
        with self._lock:
            namespace, member = self._live(), self._definers.get(name)
            if member is not None and name not in namespace:
                value = definition_in(member.module, name)
                if value.linkage == llvm.Linkage.common and value.global_value_type.is_pointer:
                    cell = ctypes.c_size_t()
                    self._cells.append(cell)
                    namespace.define({name: ctypes.addressof(cell)})
            return super().get_global_value_address(name)

    def _load_definer(self, name: str) -> bool:
        member = self._definers.get(name)
        if member is None or member.group is not None:
            return False
        # The cache has been asked, and Numba's hook fails once the module's library has been collected.
        self._load_source(member)
        return True


class _JitEngine(codegen.JitEngine):  # type: ignore[misc]
    """Numba's own calls llvmlite's methods by their class."""

    def add_module(self, module: Any) -> None:
        self._defined_symbols.update(self._ee.add_module_with_names(module))

    def set_object_cache(self, *hooks: Any) -> None:
        self._ee.set_object_cache(*hooks)

    def finalize_object(self) -> None:
        self._ee.finalize_object()

    def get_function_address(self, name: str) -> Any:
        return self._ee.get_function_address(name)

    def get_global_value_address(self, name: str) -> Any:
        return self._ee.get_global_value_address(name)


def _get_compiled_object(library: Any) -> Any:
    """MCJIT may load the cache, and puts sections too far apart for jitcore's small code model."""
    if (
        library._object_caching_enabled
        and library._compiled_object is None
        and not library._disable_inspection
    ):
        library._ensure_finalized()
        with library._final_module.clone() as module:
            library._object_compiled_hook(library._final_module, library.codegen._tm.emit_object(module))
    return codegen.CodeLibrary._get_compiled_object(library)


def _get_llvm_str(library: Any) -> Any:
    """MCJIT generates code from the module itself, so `inspect_llvm` shows how that has reshaped it."""
    if not library._finalized or library._disable_inspection:
        return codegen.CPUCodeLibrary.get_llvm_str(library)
    with library._final_module.clone() as module:
        library.codegen._tm.emit_object(module)
        return str(module)


def install() -> None:
    codegen.ll = SimpleNamespace(**{**vars(llvm), "create_mcjit_compiler": LazyEngine})
    codegen.JitEngine = _JitEngine
    codegen.JITCodeLibrary._get_compiled_object = _get_compiled_object
    codegen.JITCodeLibrary.get_llvm_str = _get_llvm_str
