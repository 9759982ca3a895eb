"""What is taken from llvmlite, which is imported only when it is needed."""

import ctypes
import functools
import importlib
import importlib.util
import os
import sys
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

from .._kinds import InvalidArgumentError, UnsupportedError
from .._tools import Perf
from ..engine import Engine
from ._target_machine import Settings


@functools.cache
def llvmlite() -> Any:
    return importlib.import_module("llvmlite.binding")


def _counterpart(module: str) -> str:
    return "llvmlite" + module.removeprefix("jitcore")


def passed_through(module: str, name: str) -> Any:
    """An attribute that one of this package's modules leaves to its counterpart."""
    if name == "__all__" or not name.startswith("__"):
        try:
            theirs = importlib.import_module(_counterpart(module))
        except ImportError:
            pass
        else:
            return [it for it in vars(theirs) if it[0] != "_"] if name == "__all__" else getattr(theirs, name)
    raise AttributeError(f"{module} has no {name!r}; names outside the JITs need llvmlite")


class SubmoduleFinder:
    """Imports llvmlite's submodule where this package has none of its own."""

    def find_spec(self, name: str, path: object, target: object = None) -> ModuleSpec | None:
        if name.rpartition(".")[0] != __package__ or not importlib.util.find_spec(_counterpart(name)):
            return None
        return ModuleSpec(name, self)  # type: ignore[arg-type]

    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, module: ModuleType) -> None:
        sys.modules[module.__name__] = importlib.import_module(_counterpart(module.__name__))


def engine_for(settings: Settings | None, perf: Perf = Perf.NONE) -> Engine:
    """An engine with a target machine's CPU, features and level, or for `None` the defaults."""
    _lasting_engine()
    if settings is None:
        return Engine(perf=perf)
    if settings.triple.split("-")[0] != os.uname().machine:
        raise UnsupportedError(f"the target machine is for {settings.triple}, whose code cannot run here")
    return Engine(level=settings.level, cpu=settings.cpu, features=settings.features, perf=perf)


@functools.cache
def _lasting_engine() -> Engine:
    """LLVM's process ends with the last engine, and some programs make a JIT for each function."""
    return Engine()


def object_bytes(file: Any) -> bytes:
    """The contents of an `ObjectFileRef`, which llvmlite does not tell."""
    if not file:
        raise InvalidArgumentError("the object file is closed, or is not an object")
    # It points to LLVM's OwningBinary. That has a binary and then a buffer, whose bounds follow its vtable.
    buffer = ctypes.cast(file._ptr, ctypes.POINTER(ctypes.POINTER(ctypes.c_size_t)))[1]
    return ctypes.string_at(buffer[1], buffer[2] - buffer[1])


def definition_in(module: Any, name: str) -> Any:
    """The function or variable of that name that a `ModuleRef` defines, or `None`."""
    for get in (module.get_function, module.get_global_variable):
        try:
            value = get(name)
        except NameError:
            continue
        return None if value.is_declaration else value
    return None
