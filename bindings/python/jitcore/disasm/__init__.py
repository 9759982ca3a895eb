"""Disassembly, and comparison that ignores where code and its targets lie: x86-64, AArch64 and wasm32."""

from ._code import Annotation, AnnotationKind, Code, Cpu, Part, PartKind, Relocation
from ._diff import Diff, Difference, Operand, Reason, near_diff
from ._listing import Instruction, Listing, disassemble, disassemble_function, disassemble_in_process

__all__ = [
    "Annotation",
    "AnnotationKind",
    "Code",
    "Cpu",
    "Diff",
    "Difference",
    "Instruction",
    "Listing",
    "Operand",
    "Part",
    "PartKind",
    "Reason",
    "Relocation",
    "disassemble",
    "disassemble_function",
    "disassemble_in_process",
    "near_diff",
]
