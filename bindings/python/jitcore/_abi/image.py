"""Flat images."""

from ctypes import (
    POINTER,
    Structure,
    c_bool,
    c_char_p,
    c_int64,
    c_size_t,
    c_uint8,
    c_uint16,
    c_uint32,
    c_uint64,
    c_void_p,
)

from . import ErrorOut, JitcoreResolver, declare

JITCORE_IMAGE_SELECT_ALL = 0
JITCORE_IMAGE_SELECT_ALLOCATED = 1
JITCORE_IMAGE_SELECT_PROGBITS = 2

JITCORE_IMAGE_SYMBOL_PLACED = 0
JITCORE_IMAGE_SYMBOL_ABSOLUTE = 1
JITCORE_IMAGE_SYMBOL_UNDEFINED = 2
JITCORE_IMAGE_SYMBOL_RESOLVED = 3
JITCORE_IMAGE_SYMBOL_UNPLACED = 4


class JitcoreImageOptions(Structure):
    _fields_ = (
        ("size", c_size_t),
        ("label", c_char_p),
        ("min_alignment", c_uint64),
        ("origin", c_uint64),
        ("size_limit", c_uint64),
        ("resolver", JitcoreResolver),
        ("resolver_context", c_void_p),
        ("selection", c_uint32),
        ("reserved", c_uint32),
    )


class JitcoreImageSection(Structure):
    _fields_ = (
        ("name", c_uint32),
        ("kind", c_uint32),
        ("flags", c_uint64),
        ("offset", c_uint64),
        ("file_offset", c_uint64),
        ("size", c_uint64),
        ("link", c_uint32),
        ("info", c_uint32),
        ("alignment", c_uint64),
        ("entry_size", c_uint64),
        ("address", c_uint64),
        ("file_size", c_uint64),
        ("name_len", c_uint32),
        ("placed", c_bool),
    )


class JitcoreImageSymbol(Structure):
    _fields_ = (
        ("value", c_uint64),
        ("size", c_uint64),
        ("name", c_uint32),
        ("kind", c_uint32),
        ("section", c_uint32),
        ("info", c_uint8),
        ("other", c_uint8),
        ("used", c_bool),
    )


class JitcoreImageRelocation(Structure):
    _fields_ = (
        ("site", c_uint64),
        ("target", c_uint64),
        ("kind", c_uint32),
        ("symbol", c_uint32),
        ("addend", c_int64),
        ("section", c_uint32),
        ("implicit_addend", c_bool),
    )


class JitcoreImageView(Structure):
    _fields_ = (
        ("bytes", c_void_p),
        ("len", c_size_t),
        ("sections", c_void_p),
        ("section_count", c_size_t),
        ("symbols", c_void_p),
        ("symbol_count", c_size_t),
        ("relocations", c_void_p),
        ("relocation_count", c_size_t),
        ("names", c_void_p),
        ("names_len", c_size_t),
        ("alignment", c_uint64),
        ("entry", c_uint64),
        ("flags", c_uint32),
        ("machine", c_uint16),
        ("file_type", c_uint16),
        ("is_64_bit", c_bool),
        ("is_big_endian", c_bool),
    )


jitcore_image_new = declare(
    "jitcore_image_new", c_void_p, c_char_p, c_size_t, POINTER(JitcoreImageOptions), ErrorOut
)
jitcore_image_symbol = declare("jitcore_image_symbol", c_bool, c_void_p, c_char_p, POINTER(c_uint64))
jitcore_image_applied_size_bound = declare(
    "jitcore_image_applied_size_bound", c_bool, c_void_p, POINTER(c_size_t), ErrorOut
)
jitcore_image_apply = declare(
    "jitcore_image_apply",
    c_bool,
    c_void_p,
    c_uint64,
    JitcoreResolver,
    c_void_p,
    c_void_p,
    c_size_t,
    POINTER(c_size_t),
    ErrorOut,
)
jitcore_image_dispose = declare("jitcore_image_dispose", None, c_void_p)
jitcore_image_view = declare("jitcore_image_view", c_bool, c_void_p, POINTER(JitcoreImageView), ErrorOut)
