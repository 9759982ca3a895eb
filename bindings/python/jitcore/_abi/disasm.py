"""Disassembly and the near-diff."""

from ctypes import (
    CFUNCTYPE,
    POINTER,
    Structure,
    c_bool,
    c_char_p,
    c_int64,
    c_size_t,
    c_uint32,
    c_uint64,
    c_void_p,
)

from . import ErrorOut, declare

JITCORE_CPU_HOST = 0
JITCORE_CPU_X86_64 = 1
JITCORE_CPU_AARCH64 = 2
JITCORE_CPU_WASM32 = 3

JITCORE_PART_HOT = 0
JITCORE_PART_COLD = 1
JITCORE_PART_DATA = 2
JITCORE_PART_CONSTANT = 3
JITCORE_PART_TABLE = 4

JITCORE_ANNOTATION_SYMBOL = 0
JITCORE_ANNOTATION_NOTE = 1
JITCORE_ANNOTATION_SAFEPOINT = 2

JITCORE_DIFFERENCE_ADDED = 0
JITCORE_DIFFERENCE_REMOVED = 1
JITCORE_DIFFERENCE_OPCODE = 2
JITCORE_DIFFERENCE_OPERAND = 3
JITCORE_DIFFERENCE_TARGET = 4
JITCORE_DIFFERENCE_RELOCATION = 5
JITCORE_DIFFERENCE_DATA = 6


class JitcoreBufferRelocation(Structure):
    _fields_ = (
        ("offset", c_uint32),
        ("size", c_uint32),
        ("kind", c_uint32),
        ("target", c_uint64),
        ("addend", c_int64),
        ("symbol", c_char_p),
    )


class JitcoreBufferPart(Structure):
    _fields_ = (
        ("kind", c_uint32),
        ("address", c_uint64),
        ("data", c_void_p),
        ("len", c_size_t),
        ("relocations", c_void_p),
        ("relocation_count", c_size_t),
        ("name", c_char_p),
    )


class JitcoreAnnotation(Structure):
    _fields_ = (("kind", c_uint32), ("address", c_uint64), ("size", c_uint64), ("text", c_char_p))


class JitcoreCodeBuffer(Structure):
    _fields_ = (
        ("cpu", c_uint32),
        ("parts", c_void_p),
        ("part_count", c_size_t),
        ("annotations", c_void_p),
        ("annotation_count", c_size_t),
    )


class JitcoreInstruction(Structure):
    _fields_ = (
        ("address", c_uint64),
        ("target", c_uint64),
        ("bytes", c_void_p),
        ("mnemonic", c_char_p),
        ("operands", c_char_p),
        ("comment", c_char_p),
        ("label", c_char_p),
        ("length", c_uint32),
        ("part", c_uint32),
        ("offset", c_uint32),
        ("is_data", c_bool),
    )


class JitcoreOperand(Structure):
    _fields_ = (
        ("value", c_uint64),
        ("symbol", c_char_p),
        ("part", c_uint32),
        ("offset", c_uint32),
        ("relocation_kind", c_uint32),
        ("has_relocation", c_bool),
    )


JitcoreAcceptOperands = CFUNCTYPE(c_bool, c_void_p, c_void_p, c_void_p)


class JitcoreDifference(Structure):
    _fields_ = (("reason", c_uint32), ("a", c_void_p), ("b", c_void_p))


jitcore_disassemble = declare(
    "jitcore_disassemble", c_void_p, c_uint32, c_uint64, c_char_p, c_size_t, ErrorOut
)
jitcore_disassemble_buffer = declare("jitcore_disassemble_buffer", c_void_p, c_char_p, ErrorOut)
jitcore_disassemble_function = declare("jitcore_disassemble_function", c_void_p, c_void_p, c_char_p, ErrorOut)
jitcore_disassemble_block = declare("jitcore_disassemble_block", c_void_p, c_void_p, c_uint64, ErrorOut)
jitcore_disassemble_in_process = declare(
    "jitcore_disassemble_in_process", c_void_p, c_void_p, c_size_t, c_void_p, c_size_t, ErrorOut
)
jitcore_listing_instructions = declare("jitcore_listing_instructions", c_void_p, c_void_p, POINTER(c_size_t))
jitcore_listing_text = declare("jitcore_listing_text", c_char_p, c_void_p, ErrorOut)
jitcore_listing_dispose = declare("jitcore_listing_dispose", None, c_void_p)
jitcore_near_diff = declare(
    "jitcore_near_diff", c_void_p, c_char_p, c_char_p, JitcoreAcceptOperands, c_void_p, ErrorOut
)
jitcore_diff_equivalent = declare("jitcore_diff_equivalent", c_bool, c_void_p)
jitcore_diff_differences = declare("jitcore_diff_differences", c_void_p, c_void_p, POINTER(c_size_t))
jitcore_diff_text = declare("jitcore_diff_text", c_char_p, c_void_p, ErrorOut)
jitcore_diff_dispose = declare("jitcore_diff_dispose", None, c_void_p)
