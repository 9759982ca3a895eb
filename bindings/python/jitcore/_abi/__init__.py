"""The declarations of jitcore.h, under its names: the linker's here, and a module for each other area.

Handles, owned strings and C's arrays are plain addresses. `c_char_p` is read-only data, passed as `bytes`.
"""

import os
from ctypes import (
    CDLL,
    CFUNCTYPE,
    POINTER,
    PyDLL,
    Structure,
    c_bool,
    c_char_p,
    c_size_t,
    c_uint32,
    c_uint64,
    c_void_p,
)
from typing import Any


def _library_path() -> str:
    """The one that is named, or in the wheel, or built in this checkout, or installed on the system."""
    package = os.path.dirname(os.path.dirname(os.path.abspath(__file__)))
    nearby = (f"{package}/libjitcore.so", f"{package}/../../../target/release/libjitcore.so")
    is_checkout = package.endswith("/bindings/python/jitcore")
    found = filter(os.path.exists, nearby if is_checkout else nearby[:1])
    return os.environ.get("JITCORE_LIBRARY") or next(found, "libjitcore.so.0")


try:
    _library = CDLL(_library_path())
except OSError as error:
    raise ImportError(f"{error}; install jitcore's wheel, or set JITCORE_LIBRARY to libjitcore.so") from None


_with_gil = PyDLL(_library._name, handle=_library._handle)


def declare(name: str, result: Any, *parameters: Any, brief: bool = False) -> Any:
    """A brief call keeps the GIL, which a busy thread would take milliseconds to hand back."""
    function = (_with_gil if brief else _library)[name]
    function.restype, function.parameters = result, parameters  # type: ignore[attr-defined]
    # A word is passed as an address is, and ctypes converts an address three times as fast.
    function.argtypes = [c_void_p if it is c_uint64 else it for it in parameters]
    return function


ErrorOut = POINTER(c_void_p)

JITCORE_INPUT_IR = 0
JITCORE_INPUT_ASSEMBLY = 1
JITCORE_INPUT_OBJECT = 2
JITCORE_INPUT_LIBRARY = 3
JITCORE_INPUT_PROCESS = 4
JITCORE_INPUT_FILE = 5

JITCORE_LEVEL_O0 = 1
JITCORE_LEVEL_O1 = 2
JITCORE_LEVEL_O2 = 3
JITCORE_LEVEL_O3 = 4

JITCORE_SYMBOL_FUNCTION = 0
JITCORE_SYMBOL_DATA = 1
JITCORE_SYMBOL_THREAD_LOCAL = 2
JITCORE_SYMBOL_ABSOLUTE = 3
JITCORE_SYMBOL_IMPORT = 4

JITCORE_PROPERTY_TRIPLE = 0
JITCORE_PROPERTY_DATA_LAYOUT = 1
JITCORE_PROPERTY_CPU = 2
JITCORE_PROPERTY_FEATURES = 3
JITCORE_PROPERTY_LLVM_VERSION = 4

JITCORE_DEBUGGER_AUTO = 0
JITCORE_DEBUGGER_ALWAYS = 1
JITCORE_DEBUGGER_NEVER = 2

JITCORE_PERF_MAP = 1
JITCORE_PERF_JITDUMP = 2

JitcoreResolver = CFUNCTYPE(c_bool, c_void_p, c_char_p, POINTER(c_uint64))


class JitcoreOptions(Structure):
    _fields_ = (
        ("size", c_size_t),
        ("resolver", JitcoreResolver),
        ("resolver_context", c_void_p),
        ("llvm", c_char_p),
        ("extra_llvm", c_char_p),
        ("passes", c_char_p),
        ("cpu", c_char_p),
        ("features", c_char_p),
        ("level", c_uint32),
        ("compile_time_limit_ms", c_uint32),
        ("debugger", c_uint32),
        ("perf", c_uint32),
    )


class JitcoreInput(Structure):
    _fields_ = (("kind", c_uint32), ("data", c_char_p), ("len", c_size_t), ("label", c_char_p))


class JitcoreSymbol(Structure):
    _fields_ = (("name", c_char_p), ("address", c_uint64))


class JitcoreSymbolInfo(Structure):
    _fields_ = (
        ("name", c_char_p),
        ("address", c_uint64),
        ("size", c_uint64),
        ("kind", c_uint32),
        ("hidden", c_bool),
    )


jitcore_string_dispose = declare("jitcore_string_dispose", None, c_void_p)

jitcore_engine_new = declare("jitcore_engine_new", c_void_p, POINTER(JitcoreOptions), ErrorOut)
jitcore_engine_dispose = declare("jitcore_engine_dispose", None, c_void_p)
jitcore_engine_target = declare("jitcore_engine_target", c_void_p, c_void_p, c_uint32, ErrorOut)

jitcore_link = declare(
    "jitcore_link", c_void_p, c_void_p, c_char_p, c_char_p, c_size_t, *(c_void_p, c_size_t) * 2, ErrorOut
)
jitcore_lookup = declare(
    "jitcore_lookup", c_void_p, c_void_p, c_char_p, c_char_p, POINTER(c_uint64), ErrorOut
)
jitcore_library_symbol = declare("jitcore_library_symbol", c_uint64, c_void_p, c_char_p, brief=True)
jitcore_library_find_all = declare(
    "jitcore_library_find_all", c_size_t, c_void_p, c_char_p, c_size_t, c_void_p
)
jitcore_library_symbols = declare("jitcore_library_symbols", c_size_t, c_void_p, c_void_p, c_size_t)
jitcore_library_finalize = declare("jitcore_library_finalize", c_bool, c_void_p, ErrorOut)
jitcore_library_dispose = declare("jitcore_library_dispose", c_bool, c_void_p, ErrorOut)

jitcore_compile = declare("jitcore_compile", c_void_p, c_void_p, c_char_p, ErrorOut)
jitcore_compiled_bytes = declare("jitcore_compiled_bytes", c_void_p, c_void_p, POINTER(c_size_t))
jitcore_compiled_dispose = declare("jitcore_compiled_dispose", None, c_void_p)
