"""What debuggers and profilers are told."""

from enum import IntFlag

from . import _abi
from ._convert import unsigned

_DEBUGGERS = {
    None: _abi.JITCORE_DEBUGGER_AUTO,
    True: _abi.JITCORE_DEBUGGER_ALWAYS,
    False: _abi.JITCORE_DEBUGGER_NEVER,
}


class Perf(IntFlag):
    """The files to write for perf, besides those that `JITCORE_PERF` asks for."""

    NONE = 0
    MAP = _abi.JITCORE_PERF_MAP
    JITDUMP = _abi.JITCORE_PERF_JITDUMP


def tool_options(debugger: bool | None, perf: Perf) -> tuple[int, int]:
    if debugger not in _DEBUGGERS:
        raise ValueError(f"debugger is {debugger!r}, not True, False or None")
    return _DEBUGGERS[debugger], unsigned(perf, "perf", 32)
