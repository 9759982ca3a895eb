"""What blocks assume."""

from __future__ import annotations

from itertools import starmap

from .. import _abi
from .._convert import unsigned
from .._errors import checked
from .._handle import Handle
from .._owner import Owner, claim
from ._state import Member, State, id_of


class AssumptionKind(Member):
    """A family of facts, such as "this method is not redefined". Each fact in it has a 64-bit key."""

    __slots__ = ()

    def invalidate(self, key: int) -> int:
        """Invalidates the blocks and drafts that assume this key, and gives the number of blocks."""
        return self._state.invalidate(_abi.jitcore_invalidate_key, self._id, unsigned(key, "key"))

    def invalidate_all(self) -> int:
        """As `invalidate`, for every key."""
        return self._state.invalidate(_abi.jitcore_invalidate_kind, self._id)


class _DraftOwner(Owner):
    """Its `pointer` is the draft's id, and it keeps the cache."""

    __slots__ = ()

    def release(self) -> None:
        draft, self.pointer = self.pointer, 0
        if draft and self.dispose:
            self.dispose(self.keeps.pointer, draft, None)


class Draft(Handle):
    """A block that is being compiled. Publishing closes it, and closing it before then discards it."""

    __slots__ = ()

    def __init__(self, state: State) -> None:
        draft = _DraftOwner(_abi.jitcore_draft_discard, state)
        (draft.pointer,) = starmap(_abi.jitcore_draft_new, [(state.pointer, None)])
        self._owner = claim(draft if draft.pointer else draft.acquire(_abi.jitcore_draft_new, state.pointer))

    def assume(self, kind: AssumptionKind, key: int) -> None:
        """Call this before reading the fact. Invalidating it then stops or invalidates the block."""
        draft = self._live()
        state = draft.keeps
        is_usual = type(kind) is AssumptionKind and kind._state.keeper is state.keeper
        kind_id, key = kind._id if is_usual else id_of(kind, AssumptionKind, state), unsigned(key, "key")
        if not _abi.jitcore_draft_assume(state.pointer, draft.pointer, kind_id, key, None):
            checked(_abi.jitcore_draft_assume, state.pointer, draft.pointer, kind_id, key)
