"""The base of the objects that users close."""

from typing import Any, TypeVar

from ._kinds import InvalidArgumentError
from ._owner import FREE_THREADED, Claim, Owner

_Self = TypeVar("_Self", bound="Handle")


class Handle:
    """Released by `close`, at the end of a `with` block, or on garbage collection. It is then false."""

    __slots__ = ("__weakref__", "_owner")
    _owner: Owner | None

    def _live(self) -> Owner:
        """What a call must hold for as long as it uses the C handle."""
        owner: Any = self._owner
        if FREE_THREADED and owner is not None:
            owner = Claim(owner.owner)
            # A `close` that comes after this test sees the claim.
            if self._owner is None:
                owner = None
        if owner is None:
            raise InvalidArgumentError(f"this {type(self).__name__} is already closed")
        return owner  # type: ignore[no-any-return]

    @property
    def closed(self) -> bool:
        return self._owner is None

    def close(self) -> None:
        """Releases this handle. Closing again does nothing."""
        owner, self._owner = self._owner, None
        if FREE_THREADED and isinstance(owner, Claim):
            owner.give_up()
        elif owner is not None:
            failures: list[BaseException | None] = []
            owner.failures = failures
            del owner
            failure = failures.pop() if failures else None
            # Nobody is waiting any more.
            failures.append(None)
            if failure:
                raise failure

    def detach(self) -> None:
        """Closes this handle, and leaves what it holds alive for good."""
        owner, self._owner = self._owner, None
        if owner is not None:
            owner.disown()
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
