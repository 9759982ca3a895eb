"""Code caches."""

from ctypes import (
    CFUNCTYPE,
    POINTER,
    Structure,
    c_bool,
    c_char_p,
    c_double,
    c_int64,
    c_size_t,
    c_uint32,
    c_uint64,
    c_void_p,
)

from . import ErrorOut, declare

JITCORE_REFUSAL_NONE = 0
JITCORE_REFUSAL_CODE_LIMIT = 1
JITCORE_REFUSAL_INVALIDATED = 2
JITCORE_REFUSAL_STALE = 3
JITCORE_REFUSAL_OTHER = 4

JITCORE_OUTLINED = 0x8000_0000

JITCORE_TARGET_NONE = 0
JITCORE_TARGET_OWN = 1
JITCORE_TARGET_ADDRESS = 2
JITCORE_TARGET_SYMBOL = 3
JITCORE_TARGET_BLOCK = 4
JITCORE_TARGET_STUB = 5

JITCORE_REFERENCE_ABSOLUTE = 0
JITCORE_REFERENCE_BRANCH = 1
JITCORE_REFERENCE_CALL = 2
JITCORE_REFERENCE_RELATIVE = 3

JITCORE_OBJECTS_EMBEDDED = 1
JITCORE_OBJECTS_KEYS = 2
JITCORE_OBJECTS_OWNERS = 4

JITCORE_COUNTER_PLAIN = 0
JITCORE_COUNTER_SIDE_EXIT = 1
JITCORE_COUNTER_COMPILED_INSTRUCTIONS = 2
JITCORE_COUNTER_INTERPRETED_INSTRUCTIONS = 3

JITCORE_REPORT_TABLE = 0
JITCORE_REPORT_JSON = 1


class JitcoreCodePart(Structure):
    _fields_ = (
        ("data", c_void_p),
        ("len", c_size_t),
        ("unwind_len", c_size_t),
        ("stack_map", c_void_p),
        ("stack_map_len", c_size_t),
    )


class JitcoreTarget(Structure):
    _fields_ = (("kind", c_uint32), ("value", c_uint64), ("library", c_void_p), ("symbol", c_char_p))


class JitcoreReference(Structure):
    _fields_ = (("at", c_uint32), ("kind", c_uint32), ("target", JitcoreTarget), ("addend", c_int64))


class JitcoreResumePoint(Structure):
    _fields_ = (("at", c_uint32), ("exit", JitcoreTarget))


class JitcoreSourceLine(Structure):
    _fields_ = (("at", c_uint32), ("line", c_uint32))


class JitcoreCode(Structure):
    _fields_ = (
        ("size", c_size_t),
        ("inline_part", JitcoreCodePart),
        ("outlined_part", JitcoreCodePart),
        ("exit", JitcoreTarget),
        ("references", c_void_p),
        ("reference_count", c_size_t),
        ("resume_points", c_void_p),
        ("resume_point_count", c_size_t),
        ("objects", c_void_p),
        ("object_count", c_size_t),
        ("owner", c_uint64),
        ("bytecode_start", c_uint32),
        ("bytecode_end", c_uint32),
        ("version", c_uint64),
        ("name", c_char_p),
        ("stack_map_format", c_uint32),
        ("source_file", c_char_p),
        ("lines", c_void_p),
        ("line_count", c_size_t),
    )


class JitcoreEntry(Structure):
    _fields_ = (("id", c_uint64), ("address", c_uint64), ("refusal", c_uint32))


class JitcoreBlockInfo(Structure):
    _fields_ = (
        ("id", c_uint64),
        ("entry", c_uint64),
        ("inline_address", c_uint64),
        ("inline_len", c_uint64),
        ("outlined_address", c_uint64),
        ("outlined_len", c_uint64),
        ("owner", c_uint64),
        ("owner_value", c_uint64),
        ("version", c_uint64),
        ("bytecode_start", c_uint32),
        ("bytecode_end", c_uint32),
        ("valid", c_bool),
    )


class JitcoreInvalidated(Structure):
    _fields_ = (
        ("block", c_uint64),
        ("owner", c_uint64),
        ("owner_value", c_uint64),
        ("version", c_uint64),
        ("bytecode_start", c_uint32),
        ("bytecode_end", c_uint32),
    )


JitcoreInvalidationCallback = CFUNCTYPE(None, c_void_p, c_void_p, c_size_t)


class JitcoreStubCall(Structure):
    _fields_ = (
        ("stub", c_uint64),
        ("address", c_uint64),
        ("value", c_uint64),
        ("owner", c_uint64),
        ("owner_value", c_uint64),
        ("registers", c_void_p),
        ("register_count", c_size_t),
    )


JitcoreCompileCallback = CFUNCTYPE(None, c_void_p, c_void_p)


class JitcoreCacheOptions(Structure):
    _fields_ = (
        ("size", c_size_t),
        ("code_limit", c_uint64),
        ("on_invalidate", JitcoreInvalidationCallback),
        ("compile", JitcoreCompileCallback),
        ("context", c_void_p),
        ("debugger", c_uint32),
        ("perf", c_uint32),
    )


JitcoreObjectVisitor = CFUNCTYPE(None, c_void_p, c_void_p, c_size_t)


class JitcoreCacheTotals(Structure):
    _fields_ = (
        ("size", c_size_t),
        ("code_limit", c_uint64),
        ("inline_bytes", c_uint64),
        ("outlined_bytes", c_uint64),
        ("metadata_bytes", c_uint64),
        ("live_blocks", c_uint64),
        ("dead_blocks", c_uint64),
        ("stubs", c_uint64),
        ("owners", c_uint64),
        ("assumptions", c_uint64),
        ("assumed_keys", c_uint64),
        ("published_blocks", c_uint64),
        ("invalidated_blocks", c_uint64),
        ("freed_blocks", c_uint64),
        ("side_exits", c_uint64),
        ("compiled_instructions", c_uint64),
        ("interpreted_instructions", c_uint64),
        ("compiled_share", c_double),
    )


class JitcoreStubOptions(Structure):
    _fields_ = (
        ("size", c_size_t),
        ("fallback", JitcoreTarget),
        ("value", c_uint64),
        ("owner", c_uint64),
        ("threshold", c_uint32),
    )


jitcore_block_publish = declare(
    "jitcore_block_publish", c_bool, c_void_p, c_uint64, c_char_p, POINTER(JitcoreEntry), ErrorOut
)
jitcore_block_find = declare(
    "jitcore_block_find", c_bool, c_void_p, c_uint64, c_uint32, c_uint64, POINTER(JitcoreEntry), ErrorOut
)
jitcore_block_info = declare(
    "jitcore_block_info", c_bool, c_void_p, c_uint64, POINTER(JitcoreBlockInfo), ErrorOut
)
jitcore_block_name = declare("jitcore_block_name", c_void_p, c_void_p, c_uint64, ErrorOut)
jitcore_block_at = declare("jitcore_block_at", c_bool, c_void_p, c_uint64, POINTER(JitcoreBlockInfo))
jitcore_owner_blocks = declare(
    "jitcore_owner_blocks",
    c_bool,
    c_void_p,
    c_uint64,
    c_void_p,
    c_size_t,
    POINTER(c_size_t),
    ErrorOut,
)
jitcore_block_free = declare("jitcore_block_free", c_bool, c_void_p, c_uint64, ErrorOut)
jitcore_cache_new = declare("jitcore_cache_new", c_void_p, POINTER(JitcoreCacheOptions), ErrorOut)
jitcore_cache_dispose = declare("jitcore_cache_dispose", None, c_void_p)
jitcore_cache_epoch = declare("jitcore_cache_epoch", c_uint64, c_void_p)
jitcore_cache_reclaim = declare(
    "jitcore_cache_reclaim", c_bool, c_void_p, c_uint64, c_char_p, c_size_t, POINTER(c_uint64), ErrorOut
)
jitcore_owner_new = declare("jitcore_owner_new", c_uint64, c_void_p, c_uint64, c_bool, ErrorOut)
jitcore_owner_free = declare("jitcore_owner_free", c_bool, c_void_p, c_uint64, ErrorOut)
jitcore_assumption_kind = declare("jitcore_assumption_kind", c_uint32, c_void_p, c_char_p, c_bool, ErrorOut)
jitcore_draft_new = declare("jitcore_draft_new", c_uint64, c_void_p, ErrorOut)
jitcore_draft_assume = declare(
    "jitcore_draft_assume", c_bool, c_void_p, c_uint64, c_uint32, c_uint64, ErrorOut
)
jitcore_draft_discard = declare("jitcore_draft_discard", c_bool, c_void_p, c_uint64, ErrorOut)
jitcore_invalidate_key = declare(
    "jitcore_invalidate_key", c_bool, c_void_p, c_uint32, c_uint64, POINTER(c_uint64), ErrorOut
)
jitcore_invalidate_kind = declare(
    "jitcore_invalidate_kind", c_bool, c_void_p, c_uint32, POINTER(c_uint64), ErrorOut
)
jitcore_invalidate_all = declare("jitcore_invalidate_all", c_bool, c_void_p, POINTER(c_uint64), ErrorOut)
jitcore_invalidate_block = declare(
    "jitcore_invalidate_block", c_bool, c_void_p, c_uint64, POINTER(c_uint64), ErrorOut
)
jitcore_cache_visit_objects = declare(
    "jitcore_cache_visit_objects",
    c_bool,
    c_void_p,
    c_uint64,
    c_uint32,
    JitcoreObjectVisitor,
    c_void_p,
    ErrorOut,
)
jitcore_counter = declare("jitcore_counter", c_void_p, c_void_p, c_uint32, c_char_p, ErrorOut)
jitcore_cache_totals = declare(
    "jitcore_cache_totals", c_bool, c_void_p, POINTER(JitcoreCacheTotals), ErrorOut
)
jitcore_cache_report = declare("jitcore_cache_report", c_void_p, c_void_p, c_uint32, c_size_t, ErrorOut)
jitcore_cache_reset_statistics = declare("jitcore_cache_reset_statistics", None, c_void_p)
jitcore_stub_new = declare("jitcore_stub_new", c_bool, c_void_p, c_char_p, POINTER(JitcoreEntry), ErrorOut)
jitcore_stub_retarget = declare("jitcore_stub_retarget", c_bool, c_void_p, c_uint64, c_char_p, ErrorOut)
jitcore_stub_calls = declare("jitcore_stub_calls", c_bool, c_void_p, c_uint64, POINTER(c_uint64), ErrorOut)
jitcore_stub_free = declare("jitcore_stub_free", c_bool, c_void_p, c_uint64, ErrorOut)
