"""Failures of the C ABI and of callbacks, as exceptions."""

import threading
from ctypes import c_void_p
from itertools import starmap
from typing import Any

from . import _abi
from ._kinds import Error, error_from


class Raised(list[BaseException]):
    """What a callback raised, if anything. It cannot pass through C, so it waits here until C has returned.

    If nobody takes it, as when its thread ends, it goes to `sys.unraisablehook`.
    """

    def __del__(self) -> None:
        if self:
            raise self.pop()


class _Thread(threading.local):
    def __init__(self) -> None:
        # A call that finds an exception here sets it aside until it returns, and so raises only its own.
        self.raised = Raised()


thread = _Thread()
dispose_string = _abi.jitcore_string_dispose


def take_error(error: c_void_p) -> Error:
    """Frees a message, and gives its exception.

    The caller's own clean-up frees it only if a signal's handler raises first. That alone would leak on
    Python 3.10, where a handler can also run just as the clean-up starts.
    """
    failure = error_from(error.value or 0)
    message, error.value = error.value, None
    dispose_string(message)
    return failure


def checked(function: Any, *arguments: Any, into: Any = None) -> Any:
    """Calls a function whose last parameter is `char **error`, and raises what it or its callbacks did.

    The result also goes to `into.pointer`, before any signal handler can run. Where a failure changes
    nothing, a hot path first passes `None` for the error, and comes here only if it fails.
    """
    error, outer = c_void_p(), thread.raised
    raised = Raised() if outer else outer
    try:
        if outer:
            thread.raised = raised
        if into is None:
            result = function(*arguments, error)
        else:
            (result,) = starmap(function, [(*arguments, error)])
            into.pointer = result
        if error.value and raised:
            take_error(error)
        elif error.value:
            raise take_error(error)
    finally:
        if raised is not outer:
            thread.raised = outer
        exception = raised[0] if raised else None
        del raised[:]
        if error.value:
            dispose_string(error)
    if exception is None:
        return result
    try:
        raise exception
    finally:
        # Its traceback holds this frame.
        del exception
