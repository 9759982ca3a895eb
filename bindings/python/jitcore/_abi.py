"""Everything in jitcore.h, under its name there.

Structs and functions are made on first use, since a program needs few and making them all takes milliseconds.
"""

import ctypes
import os
from typing import Any

from ._declarations import *  # noqa: F403
from ._declarations import BRIEF_FUNCTIONS, CALLBACKS, FUNCTIONS, STRUCTS


def _library_path() -> str:
    """The one that is named, or in the wheel, or built in this checkout, or installed on the system."""
    package = os.path.dirname(os.path.abspath(__file__))
    nearby = (f"{package}/libjitcore.so", f"{package}/../../../target/release/libjitcore.so")
    is_checkout = package.endswith("/bindings/python/jitcore")
    found = filter(os.path.exists, nearby if is_checkout else nearby[:1])
    return os.environ.get("JITCORE_LIBRARY") or next(found, "libjitcore.so.0")


try:
    _library = ctypes.CDLL(_library_path())
except OSError as error:
    raise ImportError(f"{error}; install jitcore's wheel, or set JITCORE_LIBRARY to libjitcore.so") from None

_with_gil = ctypes.PyDLL(_library._name, handle=_library._handle)


def _type(spelling: str) -> Any:
    if spelling.endswith("*"):
        return ctypes.POINTER(_type(spelling[:-1]))
    if spelling.endswith("]"):
        element, length = spelling[:-1].split("[")
        return _type(element) * int(length)
    if spelling.startswith("c_"):
        return getattr(ctypes, spelling)
    return None if spelling == "void" else globals().get(spelling) or __getattr__(spelling)


def _make(name: str) -> Any:
    if name in STRUCTS:
        fields = (field.split(":") for field in STRUCTS[name].split())
        return type(name, (ctypes.Structure,), {"_fields_": [(field, _type(it)) for field, it in fields]})
    if name in CALLBACKS:
        return ctypes.CFUNCTYPE(*map(_type, CALLBACKS[name].split()))
    if not (signature := FUNCTIONS.get(name) or BRIEF_FUNCTIONS.get(name)):
        raise AttributeError(f"jitcore.h has no {name}")
    function: Any = (_library if name in FUNCTIONS else _with_gil)[name]
    function.restype, *parameters = map(_type, signature.split())
    # A word is passed as an address is, and ctypes converts an address three times as fast.
    function.argtypes = [ctypes.c_void_p if it is ctypes.c_uint64 else it for it in parameters]
    return function


def __getattr__(name: str) -> Any:
    # If two threads make a struct at once, both must go on with the same class.
    return globals().setdefault(name, _make(name))
