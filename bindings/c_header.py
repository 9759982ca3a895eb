"""Reads include/jitcore.h, as cbindgen writes it, for the scripts that write the bindings' declarations."""

import re
from pathlib import Path
from typing import NamedTuple

PATH = Path(__file__).resolve().parents[1] / "include/jitcore.h"


class Variable(NamedTuple):
    """A field or a parameter. `length` is empty unless it is an array."""

    type: str
    name: str
    length: str


class Signature(NamedTuple):
    result: str
    parameters: list[Variable]


class Header:
    """Each table is in the header's order. Types are spelled as in C, without `struct`."""

    def __init__(self) -> None:
        code = re.sub(r"/\*.*?\*/", "", PATH.read_text(), flags=re.DOTALL)
        code = re.sub(r"\bstruct (?=Jitcore\w+ [^{])", "", code)
        self.constants: dict[str, str] = dict(re.findall(r"#define (JITCORE_\w+) (.+)", code))
        # A handle has no fields.
        self.structs = {
            name: _variables(fields, ";")
            for name, fields in re.findall(r"typedef (?:struct )?(\w+) (?:\{(.*?)\} )?\1;", code, re.DOTALL)
        }
        self.callbacks = _signatures(r"^typedef ([\w *]+)\(\*(\w+)\)\(([^)]*)\);", code)
        self.functions = _signatures(r"^([\w *]+[ *])(jitcore_\w+)\(([^)]*)\);", code)


def base_of(c_type: str) -> str:
    """Without `const` and `*`."""
    return re.sub(r"\bconst\b|[ *]", "", c_type)


def _signatures(pattern: str, code: str) -> dict[str, Signature]:
    found = re.findall(pattern, code, re.MULTILINE)
    return {name: Signature(result.strip(), _variables(listed, ",")) for result, name, listed in found}


def _variables(listed: str, separator: str) -> list[Variable]:
    found = re.findall(rf"\s*([\w *]+[ *])(\w+)(?:\[(\w+)\])?\s*{separator}", listed + separator)
    return [Variable(c_type.strip(), name, length) for c_type, name, length in found]
