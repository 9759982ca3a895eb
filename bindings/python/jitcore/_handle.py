"""Ownership of C handles."""

import sys
from collections.abc import Callable
from typing import TypeVar

from ._errors import Error

_Self = TypeVar("_Self", bound="Handle")


class Owner:
    """Disposes of a C handle when the last reference to it goes.

    A call holds a reference while it runs, so one thread's `close` cannot pull the handle from under another.

    Once the interpreter is shutting down, handles are left to the process's exit, since finalisers and daemon
    threads may still use them.
    """

    __slots__ = ("__weakref__", "dispose", "failures", "keeps", "pointer")

    # A module's globals may be gone by the time that this is needed.
    is_finalizing = staticmethod(sys.is_finalizing)

    def __init__(self, pointer: int, dispose: Callable[[int], object], keeps: object = None) -> None:
        self.pointer = pointer
        self.dispose: Callable[[int], object] | None = dispose
        self.keeps = keeps
        # Where `close` collects what `__del__` cannot raise.
        self.failures: list[str] | None = None

    def __del__(self) -> None:
        if self.dispose is None or self.is_finalizing():
            return
        # Another finaliser in the same cycle may still use this. C refuses a null handle.
        pointer, self.pointer = self.pointer, 0
        try:
            self.dispose(pointer)
        except Error as error:
            if self.failures != []:
                raise
            self.failures.append(str(error))


class Handle:
    """Released by `close`, at the end of a `with` block, or on garbage collection. It is then false."""

    __slots__ = ("__weakref__", "_owner")
    _owner: Owner | None

    def _live(self) -> Owner:
        owner = self._owner
        if owner is None:
            raise Error(f"this {type(self).__name__} is already closed")
        return owner

    @property
    def closed(self) -> bool:
        return self._owner is None

    def close(self) -> None:
        """Releases this handle. Closing again does nothing."""
        owner, self._owner = self._owner, None
        if owner is not None:
            failures = owner.failures = []
            del owner
            if failures:
                raise Error(failures[0])
            failures.append("nobody is waiting any more")

    def detach(self) -> None:
        """Closes this handle, and leaves what it holds alive for good."""
        owner, self._owner = self._owner, None
        if owner is not None:
            owner.dispose = None
            if owner.keeps is not None:
                _detached.append(owner)

    def __bool__(self) -> bool:
        return self._owner is not None

    def __enter__(self: _Self) -> _Self:
        self._live()
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __reduce__(self) -> str:
        raise TypeError(f"a {type(self).__name__} belongs to its process, and cannot be pickled or copied")


_detached: list[Owner] = []
