"""Ownership of C handles."""

from __future__ import annotations

import sys
import threading
import weakref
from collections.abc import Callable
from typing import Any, TypeVar, cast

from . import _abi
from ._convert import text_at
from ._errors import checked
from ._signals import catches_from_entry

_Owner = TypeVar("_Owner", bound="Owner")

FREE_THREADED = "t" in sys.abiflags


class Owner:
    """Disposes of a C handle when the last reference to it goes.

    It is made before the handle, so that no exception can come between the two. A call holds a reference
    while it runs, so one thread's `close` cannot pull the handle from under another.

    Once the interpreter is shutting down, handles are left to the process's exit, since finalisers and daemon
    threads may still use them.
    """

    __slots__ = ("__weakref__", "claims", "dispose", "failures", "keeps", "pointer", "releasing")

    # A module's globals may be gone by the time that this is needed.
    outlives_python = staticmethod(sys.is_finalizing)

    @catches_from_entry
    def __del__(self) -> None:
        try:
            if not self.outlives_python():
                self.release()
        except BaseException as failure:
            # A signal handler may have raised before the release, or even before `__init__`.
            if not hasattr(self, "failures"):
                return
            if not self.outlives_python():
                self.release()
            if self.failures != []:
                raise
            self.failures.append(failure.with_traceback(None))

    def __init__(self, dispose: Callable[..., object], keeps: Any = None, pointer: int = 0) -> None:
        self.pointer = pointer
        self.dispose: Callable[..., object] | None = dispose
        self.keeps = keeps
        # Where `close` collects what `__del__` cannot raise.
        self.failures: list[BaseException | None] | None = None
        if FREE_THREADED:
            self.claims: set[weakref.ref[Claim]] = set()
            self.releasing = threading.Lock()

    def acquire(self: _Owner, function: Any, *arguments: Any) -> _Owner:
        """Takes the handle that a `checked` call gives."""
        try:
            checked(function, *arguments, into=self)
        except BaseException:
            self.abandon()
            raise
        return self

    def release(self) -> None:
        """Disposes of the handle, once. Another finaliser in a cycle may still try it: C refuses null."""
        pointer, self.pointer = self.pointer, 0
        if pointer and self.dispose:
            self.dispose(pointer)

    def abandon(self) -> None:
        """For a handle that an exception kept from the user. The traceback may hold this object for long."""
        self.release()
        self.keeps = None

    def disown(self) -> None:
        self.dispose = None


class Claim:
    """On free-threaded Python, one holder's reference to an `Owner`, which it stands in for.

    There an object that another thread made is not freed until that thread next runs, so `close` cannot leave
    the counting to Python.
    """

    __slots__ = ("__weakref__", "owner")

    def __init__(self, owner: Owner) -> None:
        self.owner = owner
        owner.claims.add(weakref.ref(self, owner.claims.discard))

    def __getattr__(self, name: str) -> Any:
        return getattr(self.owner, name)

    def give_up(self) -> None:
        """Releases the handle if this was its last claim, and then likewise the libraries that it kept."""
        pending = [self]
        while pending:
            owner = pending[-1].owner
            owner.claims.discard(weakref.ref(pending.pop()))
            if not owner.claims and owner.dispose and owner.releasing.acquire(blocking=False):
                owner.release()
                if type(owner.keeps) is list:
                    pending += (kept for kept in owner.keeps if type(kept) is Claim)


def claim(owner: _Owner) -> _Owner:
    """What a holder of `owner` must store."""
    return cast(_Owner, Claim(owner)) if FREE_THREADED else owner


def checked_text(function: Any, *arguments: Any) -> str:
    """As `checked`, for a function that gives a string away."""
    string = Owner(_abi.jitcore_string_dispose).acquire(function, *arguments)
    return text_at(string.pointer)
