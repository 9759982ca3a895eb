"""LLVM's and Wasmtime's stack maps, and walking a stack for a moving collector."""

from ._locate import AddressInfo, find_address
from ._map import Entry, StackMap, build
from ._records import REGISTER_SP, Format, Location, LocationKind, Place, Root, RootKind, Statepoint
from ._safepoint import Safepoint, Safepoints, find_safepoint
from ._walk import Frame, Slot, Start, walk_frames, walk_references, walk_roots

__all__ = [
    "REGISTER_SP",
    "AddressInfo",
    "Entry",
    "Format",
    "Frame",
    "Location",
    "LocationKind",
    "Place",
    "Root",
    "RootKind",
    "Safepoint",
    "Safepoints",
    "Slot",
    "StackMap",
    "Start",
    "Statepoint",
    "build",
    "find_address",
    "find_safepoint",
    "walk_frames",
    "walk_references",
    "walk_roots",
]
