"""Keeps Python's objects alive for as long as code in a cache may use them."""

import itertools
from collections.abc import Callable

_serials = itertools.count()


class Keeper:
    """Each step is one operation on a dict or a list, so there is no lock.

    A race or an interruption keeps an object longer: it is put in its new place before it leaves the old one.
    """

    __slots__ = ("_dead", "_fallbacks", "_owned", "_retired", "_targets", "blocks", "has_kept", "stubs")

    def __init__(self) -> None:
        self.blocks: dict[int, tuple[int, list[object]]] = {}
        # Whether any block has ever kept anything.
        self.has_kept = False
        # Each stub's owner.
        self.stubs: dict[int, int] = {}
        self._targets: dict[int, list[object]] = {}
        self._owned: dict[int, set[int]] = {}
        self._dead: dict[int, list[object]] = {}
        self._retired: dict[int, object] = {}
        # Nothing tells when the last branch to a freed stub's fallback has gone.
        self._fallbacks: dict[int, object] = {}

    def add_block(self, block: int, owner: int, kept: list[object]) -> None:
        self.blocks[block], self.has_kept = (owner, kept), True
        self._owned.setdefault(owner, set()).add(block)

    def add_to_block(self, block: int, owner: int, kept: list[object]) -> None:
        if block not in self.blocks and block not in self._dead:
            self.add_block(block, owner, [])
        (self._dead[block] if block in self._dead else self.blocks[block][1]).extend(kept)

    def add_stub(self, stub: int, owner: int, kept: list[object]) -> None:
        self.stubs[stub] = owner
        self._owned.setdefault(owner, set()).add(stub)
        self._fallbacks.update((id(fallback), fallback) for fallback in kept)

    def retarget(self, stub: int, kept: list[object]) -> None:
        if former := self._targets.get(stub):
            self._retired[next(_serials)] = former
            if (latest := self._targets.pop(stub, former)) is not former:
                self._retired[next(_serials)] = latest
        self.add_target(stub, kept)

    def add_target(self, stub: int, kept: list[object]) -> None:
        if kept:
            # If two threads retarget at once, either target may have won.
            self._targets.setdefault(stub, []).extend(kept)

    def bury(self, code: int) -> None:
        """A block or a stub has become dead code."""
        if block := self.blocks.get(code):
            owner, self._dead[code] = block
            self.blocks.pop(code, None)
        elif (owner := self.stubs.pop(code, -1)) >= 0:
            self.retarget(code, [])
        else:
            return
        self._owned.get(owner, set()).discard(code)

    def bury_owner(self, owner: int) -> None:
        for code in [*self._owned.pop(owner, ())]:
            self.bury(code)

    def retired(self) -> list[int]:
        """Stubs' former targets, for `forget` once a reclaim has shown that no thread is in them."""
        return [*self._retired]

    def forget(self, retired: list[int]) -> None:
        for key in retired:
            self._retired.pop(key, None)

    def release(self, exists: Callable[[int], bool], only: int | None = None) -> None:
        """Lets go of what reclaimed blocks kept."""
        for block in [*self._dead] if only is None else [only]:
            if block in self._dead and not exists(block):
                self._dead.pop(block, None)
