"""Numba, on jitcore."""

import sys

from ._kinds import UnsupportedError


def use_in_numba() -> None:
    """Makes Numba compile and link with jitcore. Call it before Numba's first decorator."""
    from numba.core.compiler_lock import global_compiler_lock
    from numba.core.registry import cpu_target

    with global_compiler_lock:
        if f"{__package__}._numba" not in sys.modules and "_toplevel_target_context" in vars(cpu_target):
            raise UnsupportedError(
                "it is too late to move Numba to jitcore: it made its own engine when a function was first "
                "decorated. Call use_in_numba() before that, and before importing packages that use Numba."
            )
        from . import _numba

        _numba.install()
