"""Owners of libraries. Those that may call Python cannot leave their destructors to the process's exit."""

from __future__ import annotations

import atexit
import contextlib
import functools
import itertools
import weakref
from ctypes import c_void_p

from . import _abi
from ._errors import checked, dispose_string, take_error
from ._owner import Owner


class LibraryOwner(Owner):
    __slots__ = ()
    reaches_stubs = False

    def release(self) -> None:
        error = c_void_p()
        try:
            pointer, self.pointer = self.pointer, 0
            if pointer and self.dispose and not self.dispose(pointer, error):
                raise take_error(error)
        finally:
            if error:
                dispose_string(error)


class HostedLibrary(LibraryOwner):
    """A library with imports or a resolver, or one that depends on such a library. It keeps all those."""

    __slots__ = ("reaches_stubs",)

    _finalize = staticmethod(functools.partial(checked, _abi.jitcore_library_finalize))

    def register(self) -> None:
        """Follows the link."""
        self.reaches_stubs = False
        for kept in self.keeps:
            if getattr(kept, "reaches_stubs", False):
                self.reaches_stubs = True
        _loaded[next(_order)] = self

    def finalize(self) -> None:
        if self.pointer:
            self._finalize(self.pointer)

    def outlives_python(self) -> bool:
        # It may have been linked after the exit handler ran.
        if is_late := super().outlives_python():
            self.finalize()
        return is_late


_loaded = weakref.WeakValueDictionary[int, HostedLibrary]()
_order = itertools.count()


@atexit.register
def _finalize_all() -> None:
    """The newest goes first, and a failure does not stop the rest."""
    with contextlib.ExitStack() as stack:
        for reference in _loaded.valuerefs():
            if library := reference():
                stack.callback(library.finalize)
