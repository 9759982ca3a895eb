"""Failures of the C ABI, as exceptions."""

from ctypes import c_void_p
from typing import Any

from . import _abi
from ._convert import text_at


class Error(RuntimeError):
    """jitcore refused something. The message names the cause."""

    __module__ = "jitcore"


def take_string(address: int) -> str:
    """Frees a string that jitcore gave away."""
    text = text_at(address)
    _abi.jitcore_string_dispose(address)
    return text


def checked(function: Any, *arguments: Any) -> Any:
    """Calls a function whose last parameter is `char **error`.

    Where a failure changes nothing, a hot path first passes `None` for that, and comes here only if it fails.
    """
    error = c_void_p()
    result = function(*arguments, error)
    if error.value:
        raise Error(take_string(error.value))
    return result
