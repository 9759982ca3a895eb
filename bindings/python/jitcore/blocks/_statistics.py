"""Counters and totals."""

from __future__ import annotations

import ctypes
from enum import IntEnum
from typing import NamedTuple

from .. import _abi
from .._convert import Placed, unsigned
from .._errors import checked
from .._layout import layout
from ._state import Member, State


class CounterKind(IntEnum):
    """A side exit's name is its reason. The totals add up the counters of each kind but the first."""

    PLAIN = _abi.JITCORE_COUNTER_PLAIN
    SIDE_EXIT = _abi.JITCORE_COUNTER_SIDE_EXIT
    COMPILED_INSTRUCTIONS = _abi.JITCORE_COUNTER_COMPILED_INSTRUCTIONS
    INTERPRETED_INSTRUCTIONS = _abi.JITCORE_COUNTER_INTERPRETED_INSTRUCTIONS


class Counter(Member, Placed):
    """64 bits that code increments. As the target of a relative reference, it is always in reach."""

    __slots__ = ()

    @property
    def address(self) -> int:
        return self._id

    @property
    def value(self) -> int:
        return ctypes.c_uint64.from_address(self._id).value

    @value.setter
    def value(self, value: int) -> None:
        ctypes.c_uint64.from_address(self._id).value = unsigned(value, "a counter's value")


class Totals(NamedTuple):
    """A cache's sizes, and from `published_blocks` on, its counts since the last reset."""

    code_limit: int
    inline_bytes: int
    outlined_bytes: int
    metadata_bytes: int
    live_blocks: int
    dead_blocks: int
    stubs: int
    owners: int
    assumptions: int
    assumed_keys: int
    published_blocks: int
    invalidated_blocks: int
    freed_blocks: int
    side_exits: int
    compiled_instructions: int
    interpreted_instructions: int
    compiled_share: float


_TOTALS = layout(_abi.JitcoreCacheTotals, " ".join(Totals._fields))


def totals_of(state: State) -> Totals:
    totals = _abi.JitcoreCacheTotals(_TOTALS.size)
    checked(_abi.jitcore_cache_totals, state.pointer, totals)
    return Totals._make(_TOTALS.unpack(totals))
