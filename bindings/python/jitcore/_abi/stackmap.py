"""Stack maps and the walker."""

from ctypes import (
    CFUNCTYPE,
    POINTER,
    Structure,
    c_bool,
    c_char,
    c_char_p,
    c_int64,
    c_size_t,
    c_uint16,
    c_uint32,
    c_uint64,
    c_void_p,
)

from . import ErrorOut, declare

JITCORE_STACK_MAP_WASMTIME = 0
JITCORE_STACK_MAP_LLVM = 1

JITCORE_SAFEPOINT_WASMTIME = 0
JITCORE_SAFEPOINT_LLVM = 1

JITCORE_FRAME_SIZE_VARIABLE = 0xFFFF_FFFF_FFFF_FFFF

JITCORE_ROOT_REFERENCE = 0
JITCORE_ROOT_DERIVED = 1
JITCORE_ROOT_ALLOCA = 2

JITCORE_REGISTER_SP = 0xFFFF

JITCORE_LOCATION_REGISTER = 1
JITCORE_LOCATION_DIRECT = 2
JITCORE_LOCATION_INDIRECT = 3
JITCORE_LOCATION_CONSTANT = 4
JITCORE_LOCATION_CONSTANT_INDEX = 5

JITCORE_WALK_INTERRUPTED = 1
JITCORE_WALK_TRUST_FRAME_POINTERS = 2


class JitcoreStackMapEntry(Structure):
    _fields_ = (("pc", c_uint32), ("frame_size", c_uint32), ("slots", c_void_p), ("slot_count", c_size_t))


class JitcoreSafepoint(Structure):
    _fields_ = (
        ("map", c_void_p),
        ("address", c_uint64),
        ("frame_size", c_uint64),
        ("id", c_uint64),
        ("function", c_uint64),
        ("index", c_uint32),
        ("kind", c_uint32),
    )


class JitcoreAddressInfo(Structure):
    _fields_ = (
        ("library", c_void_p),
        ("function", c_uint64),
        ("function_size", c_uint64),
        ("safepoint", JitcoreSafepoint),
        ("library_name_len", c_size_t),
        ("function_name_len", c_size_t),
        ("library_name", c_char * 128),
        ("function_name", c_char * 512),
    )


class JitcorePlace(Structure):
    _fields_ = (("kind", c_uint32), ("dwarf_register", c_uint32), ("offset", c_int64))


class JitcoreRoot(Structure):
    _fields_ = (("place", JitcorePlace), ("base", JitcorePlace), ("width", c_uint32), ("kind", c_uint32))


class JitcoreLocation(Structure):
    _fields_ = (("kind", c_uint32), ("size", c_uint16), ("dwarf_register", c_uint16), ("value", c_int64))


class JitcoreStatepoint(Structure):
    _fields_ = (
        ("calling_convention", c_uint32),
        ("flags", c_uint32),
        ("deopt_count", c_uint32),
        ("pair_count", c_uint32),
        ("alloca_count", c_uint32),
    )


class JitcoreWalkOptions(Structure):
    _fields_ = (
        ("size", c_size_t),
        ("stack_end", c_uint64),
        ("pc", c_uint64),
        ("sp", c_uint64),
        ("fp", c_uint64),
        ("saved_registers", c_void_p),
        ("flags", c_uint32),
    )


class JitcoreSlot(Structure):
    _fields_ = (("address", c_void_p), ("base", c_void_p), ("width", c_uint32), ("kind", c_uint32))


JitcoreRootVisitor = CFUNCTYPE(None, c_void_p, c_void_p)


class JitcoreFrame(Structure):
    _fields_ = (
        ("pc", c_uint64),
        ("sp", c_uint64),
        ("fp", c_uint64),
        ("saved_registers", c_void_p),
        ("safepoint", JitcoreSafepoint),
        ("slots", c_void_p),
        ("slot_count", c_size_t),
    )


JitcoreFrameVisitor = CFUNCTYPE(c_bool, c_void_p, c_void_p)
JitcoreReferenceVisitor = CFUNCTYPE(None, c_void_p, c_void_p, c_size_t)

jitcore_stack_map_build = declare(
    "jitcore_stack_map_build", c_size_t, c_char_p, c_size_t, c_void_p, c_size_t, ErrorOut
)
jitcore_find_address = declare("jitcore_find_address", c_bool, c_uint64, POINTER(JitcoreAddressInfo))
jitcore_find_safepoint = declare("jitcore_find_safepoint", c_bool, c_uint64, c_void_p, brief=True)
jitcore_stack_map_new = declare(
    "jitcore_stack_map_new", c_void_p, c_uint32, c_char_p, c_size_t, c_uint64, ErrorOut
)
jitcore_stack_map_dispose = declare("jitcore_stack_map_dispose", None, c_void_p)
jitcore_library_stack_map = declare("jitcore_library_stack_map", c_void_p, c_void_p, c_size_t)
jitcore_stack_map_count = declare("jitcore_stack_map_count", c_size_t, c_void_p, brief=True)
jitcore_stack_map_get = declare("jitcore_stack_map_get", c_bool, c_void_p, c_size_t, c_void_p, brief=True)
jitcore_stack_map_get_all = declare(
    "jitcore_stack_map_get_all", c_size_t, c_void_p, c_size_t, c_size_t, c_void_p, brief=True
)
jitcore_stack_map_find = declare("jitcore_stack_map_find", c_bool, c_void_p, c_uint64, c_void_p, brief=True)
jitcore_stack_map_find_all = declare(
    "jitcore_stack_map_find_all", c_size_t, c_void_p, c_char_p, c_size_t, c_void_p
)
jitcore_stack_map_register = declare(
    "jitcore_stack_map_register", c_void_p, c_uint32, c_char_p, c_size_t, c_uint64, c_uint64, ErrorOut
)
jitcore_stack_map_registered = declare("jitcore_stack_map_registered", c_void_p, c_void_p)
jitcore_stack_map_unregister = declare("jitcore_stack_map_unregister", None, c_void_p)
jitcore_safepoint_roots = declare(
    "jitcore_safepoint_roots", c_size_t, c_char_p, c_void_p, c_size_t, brief=True
)
jitcore_safepoint_roots_all = declare(
    "jitcore_safepoint_roots_all", c_size_t, c_void_p, c_size_t, c_void_p, c_void_p, c_size_t
)
jitcore_safepoint_sp = declare("jitcore_safepoint_sp", c_uint64, c_char_p, c_uint64, brief=True)
jitcore_safepoint_slots = declare(
    "jitcore_safepoint_slots", c_size_t, c_char_p, c_uint64, c_void_p, c_size_t, brief=True
)
jitcore_safepoint_slots_all = declare(
    "jitcore_safepoint_slots_all", c_size_t, c_void_p, c_size_t, c_void_p, c_void_p, c_size_t
)
jitcore_safepoint_locations = declare(
    "jitcore_safepoint_locations", c_size_t, c_char_p, c_void_p, c_size_t, brief=True
)
jitcore_safepoint_live_outs = declare(
    "jitcore_safepoint_live_outs", c_size_t, c_char_p, c_void_p, c_size_t, brief=True
)
jitcore_safepoint_statepoint = declare(
    "jitcore_safepoint_statepoint", c_bool, c_char_p, POINTER(JitcoreStatepoint), brief=True
)
jitcore_walk_roots = declare("jitcore_walk_roots", c_bool, c_char_p, JitcoreRootVisitor, c_void_p, ErrorOut)
jitcore_walk_frames = declare(
    "jitcore_walk_frames", c_bool, c_char_p, JitcoreFrameVisitor, c_void_p, ErrorOut
)
jitcore_walk_references = declare(
    "jitcore_walk_references", c_bool, c_char_p, JitcoreReferenceVisitor, c_void_p, ErrorOut
)
