"""Code that the host emits, with assumptions, invalidation, stubs, embedded references and counters."""

from .._kinds import CodeLimitError, InvalidatedError, StaleError
from ._assumptions import AssumptionKind, Draft
from ._block import Block, BlockInfo, BlockOwner, Invalidated, Objects
from ._cache import CodeCache, raise_pending
from ._code import OUTLINED, Data, Own, Part, Reference, ReferenceKind, ResumePoint, Roots, Target
from ._statistics import Counter, CounterKind, Totals
from ._stub import Entered, Stub, StubCall

__all__ = [
    "OUTLINED",
    "AssumptionKind",
    "Block",
    "BlockInfo",
    "BlockOwner",
    "CodeCache",
    "CodeLimitError",
    "Counter",
    "CounterKind",
    "Data",
    "Draft",
    "Entered",
    "Invalidated",
    "InvalidatedError",
    "Objects",
    "Own",
    "Part",
    "Reference",
    "ReferenceKind",
    "ResumePoint",
    "Roots",
    "StaleError",
    "Stub",
    "StubCall",
    "Target",
    "Totals",
    "raise_pending",
]
