"""Keeps Python's objects alive for as long as code in a cache may use them."""

from collections.abc import Callable


class Keeper:
    """Each step is one operation on a dict or a list, so there is no lock. A race keeps an object longer."""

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
        self._retired: list[object] = []
        # Nothing tells when the last branch to a freed stub's fallback has gone.
        self._fallbacks: dict[int, object] = {}

    def add_block(self, block: int, owner: int, kept: list[object]) -> None:
        self.blocks[block], self.has_kept = (owner, kept), True
        self._owned.setdefault(owner, set()).add(block)

    def add_stub(self, stub: int, owner: int, kept: list[object]) -> None:
        self.stubs[stub] = owner
        self._owned.setdefault(owner, set()).add(stub)
        self._fallbacks.update((id(fallback), fallback) for fallback in kept)

    def retarget(self, stub: int, kept: list[object]) -> None:
        if former := self._targets.pop(stub, None):
            self._retired.append(former)
        if kept:
            # If two threads retarget at once, either target may have won.
            self._targets.setdefault(stub, []).extend(kept)

    def bury(self, code: int) -> None:
        """A block or a stub has become dead code."""
        if block := self.blocks.pop(code, None):
            owner, self._dead[code] = block
        elif (owner := self.stubs.pop(code, -1)) >= 0:
            self.retarget(code, [])
        else:
            return
        self._owned.get(owner, set()).discard(code)

    def bury_owner(self, owner: int) -> None:
        for code in [*self._owned.pop(owner, ())]:
            self.bury(code)

    def take_retired(self) -> list[object]:
        """Stubs' former targets."""
        retired, self._retired = self._retired, []
        return retired

    def release(self, exists: Callable[[int], bool], only: int | None = None) -> None:
        """Lets go of what reclaimed blocks kept."""
        for block in [*self._dead] if only is None else [only]:
            if block in self._dead and not exists(block):
                self._dead.pop(block, None)
