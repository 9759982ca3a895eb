"""The settings of an llvmlite `TargetMachine`.

llvmlite does not tell them, and compiling with the machine itself would let LLVM abort this process. So they
are read from LLVM's object, at offsets that are learnt from machines whose settings are known.
"""

import ctypes
import functools
import os
from collections.abc import Callable
from typing import Any, NamedTuple

from .._convert import borrow
from .._kinds import InvalidArgumentError, UnsupportedError

# LLVM's object is larger, and has its settings in this first part.
_SEARCHED_BYTES = 1024


class Settings(NamedTuple):
    level: int
    cpu: str
    features: str
    triple: str
    data_layout: str


def settings_of(machine: Any) -> Settings:
    if machine.closed:
        raise InvalidArgumentError("the target machine is already closed")
    start, (level, *offsets) = _address(machine), _offsets()
    texts = [(ctypes.c_char_p.from_address(start + offset).value or b"").decode() for offset in offsets]
    return Settings(ctypes.c_int.from_address(start + level).value, *texts)


def _address(machine: Any) -> int:
    return ctypes.addressof(machine._as_parameter_.contents)


@functools.cache
def _offsets() -> list[int]:
    """Of each of the settings."""
    import llvmlite.binding as llvm

    cpu, features = llvm.get_host_cpu_name(), llvm.get_host_cpu_features().flatten()
    target = llvm.Target.from_triple(llvm.get_process_triple())
    machines = [target.create_target_machine(cpu, features, opt=level) for level in range(4)]

    def find(field: Any, matches: Callable[[int, int], bool]) -> int:
        for offset in range(0, _SEARCHED_BYTES, ctypes.sizeof(field)):
            values = (field.from_address(_address(machine) + offset).value for machine in machines)
            if all(matches(level, value) for level, value in enumerate(values)):
                return offset
        raise UnsupportedError(
            "cannot read this llvmlite's target machines; use jitcore.Engine(level=, cpu=, features=)"
        )

    def find_text(text: str) -> int:
        """Every layout of libstdc++'s string begins with a pointer to its characters."""
        return find(ctypes.c_size_t, lambda _, value: _points_to(value, text))

    texts = cpu, features, machines[0].triple, str(machines[0].target_data)
    return [find(ctypes.c_int, lambda level, value: value == level), *map(find_text, texts)]


def _points_to(address: int, text: str) -> bool:
    """The kernel does the reading, so a word that is no pointer gives an error and not a crash."""
    expected = text.encode() + b"\0"
    reader, writer = os.pipe()
    try:
        return address != 0 and os.read(reader, os.write(writer, borrow(address, len(expected)))) == expected
    except OSError:
        return False
    finally:
        os.close(reader)
        os.close(writer)
