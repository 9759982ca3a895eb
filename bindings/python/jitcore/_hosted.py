"""Libraries whose code may call Python, and so cannot leave their destructors to the process's exit."""

from __future__ import annotations

import atexit
import contextlib
import functools
import itertools
import weakref

from . import _abi
from ._convert import Placed
from ._errors import checked
from ._handle import Owner

dispose_library = functools.partial(checked, _abi.jitcore_library_dispose)


class HostedLibrary(Owner):
    """A library with imports or a resolver, or one that depends on such a library. It keeps all those."""

    __slots__ = ("reaches_stubs",)

    finalize = staticmethod(functools.partial(checked, _abi.jitcore_library_finalize))

    def __init__(self, pointer: int, keeps: list[object]) -> None:
        super().__init__(pointer, dispose_library, keeps)
        self.reaches_stubs: bool = any(map(_reaches_stubs, keeps))
        _loaded[next(_order)] = self

    def __del__(self) -> None:
        # It may have been linked after the exit handler ran.
        if self.is_finalizing():
            self.finalize(self.pointer)
        super().__del__()


def _reaches_stubs(kept: object) -> bool:
    return kept.reaches_stubs if isinstance(kept, HostedLibrary) else isinstance(kept, Placed)


_loaded = weakref.WeakValueDictionary[int, HostedLibrary]()
_order = itertools.count()


@atexit.register
def _finalize_all() -> None:
    """The newest goes first, and a failure does not stop the rest."""
    with contextlib.ExitStack() as stack:
        for reference in _loaded.valuerefs():
            if library := reference():
                stack.callback(lambda it: it.finalize(it.pointer), library)
