"""Python functions that C calls, and calls into code that may call them."""

import ctypes
import functools
from collections.abc import Callable
from typing import Any

from . import _abi
from ._convert import address_of, decode
from ._errors import Raised, thread
from ._signals import catches_from_entry


def callback(prototype: Any, body: Callable[..., object], failure: int = False) -> Any:
    """For a `checked` call, which raises what `body` did. Once it has raised, C is only given `failure`.

    `body` takes C's arguments after the context. Threads may share a callback.
    """

    @catches_from_entry
    def enter(_context: int, *arguments: Any) -> object:
        try:
            return failure if thread.raised else body(*arguments)
        except BaseException as exception:
            thread.raised += [exception]
            return failure

    return prototype(enter)


def stub_callback(body: Callable[[int], object]) -> Any:
    """The code goes on after an exception, so `body` is never skipped. Only the first exception can wait."""

    @catches_from_entry
    def enter(_context: int, call: int) -> None:
        try:
            body(call)
        except BaseException as exception:
            if thread.raised:
                raise
            thread.raised += [exception]

    return _abi.JitcoreCompileCallback(enter)


def as_resolver(find: Callable[[str], object], keep: Callable[[object], object]) -> Any:
    """`keep` is given each answer that must stay alive for its address to be valid."""

    def resolve(name: bytes, address: Any) -> bool:
        if (found := find(decode(name))) is None:
            return False
        address[0] = address_of(found, "the resolver's address")
        if type(found) is not int:
            keep(found)
        return True

    return callback(_abi.JitcoreResolver, resolve)


def function_at(
    address: int, result: Any, parameters: tuple[Any, ...], keeps: object, reaches_stubs: bool
) -> Any:
    prototype = ctypes.CFUNCTYPE(result, *parameters)
    function: Any = (_raising(prototype) if reaches_stubs else prototype)(address)
    function._jitcore_keeps = keeps
    return function


@functools.cache
def _raising(prototype: Any) -> Any:
    """A subclass whose calls raise what a stub's callback raised during them."""
    # A finaliser may make a call when the module's globals have gone.
    call, current, make_raised = prototype.__call__, thread, Raised

    def call_and_raise(self: object, *arguments: object) -> object:
        outer = current.raised
        raised = make_raised() if outer else outer
        try:
            if outer:
                current.raised = raised
            return call(self, *arguments)
        finally:
            if raised is not outer:
                current.raised = outer
            if raised:
                raise raised.pop()

    inherited = {name: getattr(prototype, name) for name in ("_argtypes_", "_restype_", "_flags_")}
    members = {**inherited, "__call__": call_and_raise, "reaches_stubs": True}
    return type(prototype)(prototype.__name__, (prototype,), members)
