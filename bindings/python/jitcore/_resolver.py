"""A Python function as a `JitcoreResolver`."""

from collections.abc import Callable
from threading import get_ident
from typing import Any

from . import _abi
from ._convert import decode, unsigned


class Resolver:
    """An exception cannot pass through C, so it waits here until that call has failed."""

    def __init__(self, find: Callable[[str], int | None]) -> None:
        raised: dict[int, BaseException] = {}

        def resolve(_context: int, name: bytes, address: Any) -> bool:
            try:
                if get_ident() in raised or (found := find(decode(name))) is None:
                    return False
                address[0] = unsigned(found, "the resolver's address")
            except BaseException as exception:
                raised[get_ident()] = exception
                return False
            return True

        self._raised = raised
        self.function = _abi.JitcoreResolver(resolve)

    def raise_pending(self) -> None:
        """Must follow each C call that may have used the resolver."""
        if get_ident() in self._raised:
            raise self._raised.pop(get_ident()) from None
