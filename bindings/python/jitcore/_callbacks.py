"""Python functions that C calls. An exception cannot pass through C, so it waits until C has returned."""

import ctypes
import threading
from collections.abc import Callable
from threading import get_ident
from typing import Any

from . import _abi
from ._convert import decode, unsigned
from ._errors import checked


class Callback:
    """For a C call that we make. Once `body` has raised, it is skipped and C is given false.

    `body` takes C's arguments after the context. Threads may share a callback.
    """

    __slots__ = ("_raised", "function")

    def __init__(self, prototype: Any, body: Callable[..., object]) -> None:
        raised: dict[int, BaseException] = {}

        def enter(_context: int, *arguments: Any) -> object:
            try:
                return False if raised and get_ident() in raised else body(*arguments)
            except BaseException as exception:
                raised[get_ident()] = exception
                return False

        self._raised = raised
        self.function = prototype(enter)

    def raise_pending(self) -> None:
        """Must follow each C call that may have used the callback."""
        if self._raised and (thread := get_ident()) in self._raised:
            cause = self._raised[thread].__cause__
            raise self._raised.pop(thread) from cause

    def during(self, function: Any, *arguments: Any) -> Any:
        """As `checked`, for a call that may use the callback and gives nothing to dispose of."""
        try:
            return checked(function, *arguments)
        finally:
            self.raise_pending()


def as_resolver(find: Callable[[str], int | None]) -> Callback:
    def resolve(name: bytes, address: Any) -> bool:
        if (found := find(decode(name))) is None:
            return False
        address[0] = unsigned(found, "the resolver's address")
        return True

    return Callback(_abi.JitcoreResolver, resolve)


class _Deferred(list[BaseException]):
    """If nobody takes the exception, as when its thread ends, it goes to `sys.unraisablehook`."""

    def __del__(self) -> None:
        if self:
            raise self.pop()


class _Thread(threading.local):
    deferred: _Deferred | None = None


_thread = _Thread()


def defer(exception: BaseException) -> None:
    """For a callback that generated code calls, where no call of ours is waiting for it."""
    deferred = _Deferred([exception])
    if not _thread.deferred:
        _thread.deferred = deferred


def raise_deferred(result: Any = None, _function: object = None, _arguments: object = None) -> Any:
    if _thread.deferred:
        raise _thread.deferred.pop()
    return result


def function_at(
    address: int, result: Any, parameters: tuple[Any, ...], keeps: object, reaches_stubs: bool
) -> Any:
    function: Any = ctypes.CFUNCTYPE(result, *parameters)(address)
    function._jitcore_keeps = keeps
    if reaches_stubs:
        function.errcheck = raise_deferred
    return function
