"""Lets signal handlers run while the main thread waits for LLVM. If one raises, the compilation ends."""

import atexit
import os
import threading

from . import _abi
from ._callbacks import callback

is_armed = False

# Python runs the handlers as it enters any function, so there is nothing else to do.
_check = callback(_abi.JitcoreCancelCheck, lambda: False, failure=True)


def arm() -> None:
    """Only the main thread runs handlers. Another must not call Python, which may shut down meanwhile."""
    global is_armed
    if threading.get_ident() == threading.main_thread().ident:
        _abi.jitcore_set_cancel_check(_check, None)
        atexit.register(_abi.jitcore_set_cancel_check, _abi.JitcoreCancelCheck(), None)
        is_armed = True


def _forget() -> None:
    """Any thread that forks is the child's main thread."""
    global is_armed
    is_armed = False


os.register_at_fork(after_in_child=_forget)
