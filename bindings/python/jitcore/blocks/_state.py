"""What a cache and everything in it share."""

from __future__ import annotations

import ctypes
from typing import Any

from .. import _abi
from .._callbacks import function_at
from .._convert import Placed
from .._errors import checked
from .._owner import Owner
from ._keeper import Keeper


class State(Owner):
    __slots__ = ("keeper",)
    keeper: Keeper

    def invalidate(self, function: Any, *arguments: int) -> int:
        count = ctypes.c_uint64()
        checked(function, self.pointer, *arguments, count)
        return count.value

    def has_block(self, block: int) -> bool:
        return bool(_abi.jitcore_block_info(self.pointer, block, _abi.JitcoreBlockInfo(), None))


class Member:
    """Something that a cache names by a number. It keeps the cache alive, and is freed only when told."""

    __slots__ = ("_id", "_state")

    def __init__(self, state: State, id: int) -> None:
        self._state = state
        self._id = id

    @property
    def id(self) -> int:
        return self._id

    def _id_in(self, state: State) -> int:
        """Another cache would take the number for one of its own."""
        if self._state.keeper is not state.keeper:
            raise ValueError(f"{self!r} belongs to another cache")
        return self._id

    def __eq__(self, other: object) -> bool:
        return (
            isinstance(other, type(self))
            and self._id == other._id
            and self._state.keeper is other._state.keeper
        )

    def __hash__(self) -> int:
        return hash(self._id)

    def __repr__(self) -> str:
        return f"<{type(self).__name__} {self._id:#x}>"

    def __reduce__(self) -> str:
        raise TypeError(f"a {type(self).__name__} belongs to its process, and cannot be pickled or copied")


def id_of(member: Member | None, kind: type[Member], state: State) -> int:
    if member is None:
        return 0
    if not isinstance(member, kind):
        raise TypeError(f"{member!r} is not a {kind.__name__}")
    return member._id_in(state)


class Runnable(Member, Placed):
    """A block or a stub."""

    __slots__ = ("_address",)
    _target_kind: int

    def __init__(self, state: State, id: int, address: int = 0) -> None:
        self._state = state
        self._id = id
        self._address = address

    def function(self, result: Any, *parameters: Any) -> Any:
        """A ctypes function, which raises what the `compile` callback raised during the call.

        It keeps the cache alive, but must not be called once this code has been reclaimed.
        """
        return function_at(self.address, result, parameters, self._state, True)
