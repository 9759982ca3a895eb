"""What is at an address, in any engine or registered code."""

from __future__ import annotations

from array import array
from typing import NamedTuple

from .. import _abi
from .._convert import decode, unsigned
from ._safepoint import Safepoint


class AddressInfo(NamedTuple):
    """A name that is too long for `JitcoreAddressInfo` ends in "...". What is not known is `None`."""

    library: str | None
    function: str | None
    function_address: int | None
    function_size: int | None
    safepoint: Safepoint | None


def find_address(address: int) -> AddressInfo | None:
    """`None` if the address is in neither a library nor registered code."""
    info = _abi.JitcoreAddressInfo()
    if not _abi.jitcore_find_address(unsigned(address, "address"), info):
        return None
    return AddressInfo(
        _name(info.library_name, info.library_name_len),
        _name(info.function_name, info.function_name_len),
        info.function or None,
        info.function_size if info.function else None,
        Safepoint(array("Q", bytes(info.safepoint)), None) if info.safepoint.map else None,
    )


def _name(start: bytes, length: int) -> str | None:
    return decode(start) + "..." * (len(start) < length) if length else None
