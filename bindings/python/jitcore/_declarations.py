"""Written by bindings/python/declare from include/jitcore.h; do not edit. `_abi` reads it."""

JITCORE_REFUSAL_NONE = 0
JITCORE_REFUSAL_CODE_LIMIT = 1
JITCORE_REFUSAL_INVALIDATED = 2
JITCORE_REFUSAL_STALE = 3
JITCORE_REFUSAL_OTHER = 4
JITCORE_OUTLINED = 2147483648
JITCORE_TARGET_NONE = 0
JITCORE_TARGET_OWN = 1
JITCORE_TARGET_ADDRESS = 2
JITCORE_TARGET_SYMBOL = 3
JITCORE_TARGET_BLOCK = 4
JITCORE_TARGET_STUB = 5
JITCORE_TARGET_DATA = 6
JITCORE_REFERENCE_ABSOLUTE = 0
JITCORE_REFERENCE_BRANCH = 1
JITCORE_REFERENCE_CALL = 2
JITCORE_REFERENCE_RELATIVE = 3
JITCORE_REFERENCE_TABLE_ENTRY = 4
JITCORE_CODE_KEEPS_FRAME_POINTER = 1
JITCORE_OBJECTS_EMBEDDED = 1
JITCORE_OBJECTS_KEYS = 2
JITCORE_OBJECTS_OWNERS = 4
JITCORE_COUNTER_PLAIN = 0
JITCORE_COUNTER_SIDE_EXIT = 1
JITCORE_COUNTER_COMPILED_INSTRUCTIONS = 2
JITCORE_COUNTER_INTERPRETED_INSTRUCTIONS = 3
JITCORE_REPORT_TABLE = 0
JITCORE_REPORT_JSON = 1
JITCORE_ENTERED_UNKNOWN = 0
JITCORE_ENTERED_CALLED = 1
JITCORE_ENTERED_IN_FRAME = 2
JITCORE_COMPILER_BUILT_IN = 1
JITCORE_COMPILER_LLVM = 2
JITCORE_PROPERTY_TRIPLE = 0
JITCORE_PROPERTY_DATA_LAYOUT = 1
JITCORE_PROPERTY_CPU = 2
JITCORE_PROPERTY_FEATURES = 3
JITCORE_PROPERTY_LLVM_VERSION = 4
JITCORE_TIER_FIXED = 0
JITCORE_TIER_FIRST = 1
JITCORE_TIER_COMPILING = 2
JITCORE_TIER_OPTIMIZED = 3
JITCORE_TIER_FAILED = 4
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
JITCORE_ERROR_NONE = 0
JITCORE_ERROR_INVALID_ARGUMENT = 1
JITCORE_ERROR_BAD_INPUT = 2
JITCORE_ERROR_UNSUPPORTED = 3
JITCORE_ERROR_UNREADABLE_FILE = 4
JITCORE_ERROR_UNDEFINED_SYMBOL = 5
JITCORE_ERROR_DUPLICATE_SYMBOL = 6
JITCORE_ERROR_RELOCATION = 7
JITCORE_ERROR_NAME_IN_USE = 8
JITCORE_ERROR_NO_SUCH_LIBRARY = 9
JITCORE_ERROR_LOADER = 10
JITCORE_ERROR_THROWN = 11
JITCORE_ERROR_CALLBACK = 12
JITCORE_ERROR_COMPILER_UNAVAILABLE = 13
JITCORE_ERROR_COMPILER_CRASHED = 14
JITCORE_ERROR_TIME_LIMIT = 15
JITCORE_ERROR_CANCELLED = 16
JITCORE_ERROR_LIMIT = 17
JITCORE_ERROR_OUT_OF_MEMORY = 18
JITCORE_ERROR_SYSTEM_FAILURE = 19
JITCORE_ERROR_CODE_LIMIT = 20
JITCORE_ERROR_INVALIDATED = 21
JITCORE_ERROR_STALE = 22
JITCORE_ERROR_UNREADABLE_FRAME = 23
JITCORE_ERROR_INTERNAL = 24
JITCORE_IMAGE_SELECT_ALL = 0
JITCORE_IMAGE_SELECT_ALLOCATED = 1
JITCORE_IMAGE_SELECT_PROGBITS = 2
JITCORE_IMAGE_SYMBOL_PLACED = 0
JITCORE_IMAGE_SYMBOL_ABSOLUTE = 1
JITCORE_IMAGE_SYMBOL_UNDEFINED = 2
JITCORE_IMAGE_SYMBOL_RESOLVED = 3
JITCORE_IMAGE_SYMBOL_UNPLACED = 4
JITCORE_SYMBOL_FUNCTION = 0
JITCORE_SYMBOL_DATA = 1
JITCORE_SYMBOL_THREAD_LOCAL = 2
JITCORE_SYMBOL_ABSOLUTE = 3
JITCORE_SYMBOL_IMPORT = 4
JITCORE_INPUT_IR = 0
JITCORE_INPUT_ASSEMBLY = 1
JITCORE_INPUT_OBJECT = 2
JITCORE_INPUT_LIBRARY = 3
JITCORE_INPUT_PROCESS = 4
JITCORE_INPUT_FILE = 5
JITCORE_DEFINITION_FUNCTION = 1
JITCORE_DEFINITION_WEAK = 2
JITCORE_DEFINITION_HIDDEN = 4
JITCORE_NAMESPACE_PROCESS = 1
JITCORE_NAMESPACE_REDEFINABLE = 2
JITCORE_NAMESPACE_DEFER_CONSTRUCTORS = 4
JITCORE_NAMESPACE_SHADOWING = 8
JITCORE_RESOLVED_NOTHING = 0
JITCORE_RESOLVED_ADDRESS = 1
JITCORE_RESOLVED_FAILURE = 2
JITCORE_LEVEL_O0 = 1
JITCORE_LEVEL_O1 = 2
JITCORE_LEVEL_O2 = 3
JITCORE_LEVEL_O3 = 4
JITCORE_LEVEL_TIERED = 5
JITCORE_STACK_MAP_WASMTIME = 0
JITCORE_STACK_MAP_LLVM = 1
JITCORE_SAFEPOINT_WASMTIME = 0
JITCORE_SAFEPOINT_LLVM = 1
JITCORE_FRAME_SIZE_VARIABLE = 18446744073709551615
JITCORE_ROOT_REFERENCE = 0
JITCORE_ROOT_DERIVED = 1
JITCORE_ROOT_ALLOCA = 2
JITCORE_REGISTER_SP = 65535
JITCORE_LOCATION_REGISTER = 1
JITCORE_LOCATION_DIRECT = 2
JITCORE_LOCATION_INDIRECT = 3
JITCORE_LOCATION_CONSTANT = 4
JITCORE_LOCATION_CONSTANT_INDEX = 5
JITCORE_WALK_INTERRUPTED = 1
JITCORE_WALK_TRUST_FRAME_POINTERS = 2
JITCORE_DEBUGGER_AUTO = 0
JITCORE_DEBUGGER_ALWAYS = 1
JITCORE_DEBUGGER_NEVER = 2
JITCORE_PERF_MAP = 1
JITCORE_PERF_JITDUMP = 2

# The fields.
STRUCTS = {
    "JitcoreCodePart": "data:c_void_p len:c_size_t unwind_len:c_size_t stack_map:c_void_p stack_map_len:c_size_t",
    "JitcoreTarget": "kind:c_uint32 value:c_uint64 library:c_void_p symbol:c_char_p",
    "JitcoreReference": "at:c_uint32 kind:c_uint32 target:JitcoreTarget addend:c_int64",
    "JitcoreResumePoint": "at:c_uint32 exit:JitcoreTarget",
    "JitcoreSourceLine": "at:c_uint32 line:c_uint32",
    "JitcorePatchable": "at:c_uint32 width:c_uint32",
    "JitcoreBlockSafepoint": "at:c_uint32 root_registers:c_uint32 root_slots:c_void_p root_slot_count:c_size_t",
    "JitcoreCode": "size:c_size_t inline_part:JitcoreCodePart outlined_part:JitcoreCodePart exit:JitcoreTarget references:c_void_p reference_count:c_size_t resume_points:c_void_p resume_point_count:c_size_t objects:c_void_p object_count:c_size_t owner:c_uint64 bytecode_start:c_uint32 bytecode_end:c_uint32 version:c_uint64 name:c_char_p stack_map_format:c_uint32 source_file:c_char_p lines:c_void_p line_count:c_size_t patchable:c_void_p patchable_count:c_size_t safepoints:c_void_p safepoint_count:c_size_t data:c_void_p data_len:c_size_t inline_alignment:c_uint32 outlined_alignment:c_uint32 data_alignment:c_uint32 flags:c_uint32",
    "JitcoreEntry": "id:c_uint64 address:c_uint64 refusal:c_uint32",
    "JitcoreBlockInfo": "id:c_uint64 entry:c_uint64 inline_address:c_uint64 inline_len:c_uint64 outlined_address:c_uint64 outlined_len:c_uint64 owner:c_uint64 owner_value:c_uint64 version:c_uint64 bytecode_start:c_uint32 bytecode_end:c_uint32 valid:c_bool",
    "JitcoreInvalidated": "block:c_uint64 owner:c_uint64 owner_value:c_uint64 version:c_uint64 bytecode_start:c_uint32 bytecode_end:c_uint32",
    "JitcoreStubCall": "stub:c_uint64 address:c_uint64 value:c_uint64 owner:c_uint64 owner_value:c_uint64 registers:c_void_p register_count:c_size_t",
    "JitcoreCacheOptions": "size:c_size_t code_limit:c_uint64 on_invalidate:JitcoreInvalidationCallback compile:JitcoreCompileCallback context:c_void_p debugger:c_uint32 perf:c_uint32",
    "JitcoreCacheTotals": "size:c_size_t code_limit:c_uint64 inline_bytes:c_uint64 outlined_bytes:c_uint64 metadata_bytes:c_uint64 live_blocks:c_uint64 dead_blocks:c_uint64 stubs:c_uint64 owners:c_uint64 assumptions:c_uint64 assumed_keys:c_uint64 published_blocks:c_uint64 invalidated_blocks:c_uint64 freed_blocks:c_uint64 side_exits:c_uint64 compiled_instructions:c_uint64 interpreted_instructions:c_uint64 compiled_share:c_double",
    "JitcoreStubOptions": "size:c_size_t fallback:JitcoreTarget value:c_uint64 owner:c_uint64 threshold:c_uint32 root_slots:c_void_p root_slot_count:c_size_t root_registers:c_uint32 entered:c_uint32",
    "JitcoreInput": "kind:c_uint32 data:c_void_p len:c_size_t label:c_char_p",
    "JitcoreBufferRelocation": "offset:c_uint32 size:c_uint32 kind:c_uint32 target:c_uint64 addend:c_int64 symbol:c_char_p",
    "JitcoreBufferPart": "kind:c_uint32 address:c_uint64 data:c_void_p len:c_size_t relocations:c_void_p relocation_count:c_size_t name:c_char_p",
    "JitcoreAnnotation": "kind:c_uint32 address:c_uint64 size:c_uint64 text:c_char_p",
    "JitcoreCodeBuffer": "cpu:c_uint32 parts:c_void_p part_count:c_size_t annotations:c_void_p annotation_count:c_size_t",
    "JitcoreInstruction": "address:c_uint64 target:c_uint64 bytes:c_void_p mnemonic:c_char_p operands:c_char_p comment:c_char_p label:c_char_p length:c_uint32 part:c_uint32 offset:c_uint32 is_data:c_bool",
    "JitcoreOperand": "value:c_uint64 symbol:c_char_p part:c_uint32 offset:c_uint32 relocation_kind:c_uint32 has_relocation:c_bool",
    "JitcoreDifference": "reason:c_uint32 a:c_void_p b:c_void_p",
    "JitcoreOptions": "size:c_size_t resolver:JitcoreResolver resolver_context:c_void_p llvm:c_char_p extra_llvm:c_char_p passes:c_char_p cpu:c_char_p features:c_char_p level:c_uint32 compile_time_limit_ms:c_uint32 debugger:c_uint32 perf:c_uint32",
    "JitcoreImageOptions": "size:c_size_t label:c_char_p min_alignment:c_uint64 origin:c_uint64 size_limit:c_uint64 resolver:JitcoreResolver resolver_context:c_void_p selection:c_uint32 reserved:c_uint32",
    "JitcoreImageSection": "name:c_uint32 kind:c_uint32 flags:c_uint64 offset:c_uint64 file_offset:c_uint64 size:c_uint64 link:c_uint32 info:c_uint32 alignment:c_uint64 entry_size:c_uint64 address:c_uint64 file_size:c_uint64 name_len:c_uint32 placed:c_bool",
    "JitcoreImageSymbol": "value:c_uint64 size:c_uint64 name:c_uint32 kind:c_uint32 section:c_uint32 info:c_uint8 other:c_uint8 used:c_bool",
    "JitcoreImageRelocation": "site:c_uint64 target:c_uint64 kind:c_uint32 symbol:c_uint32 addend:c_int64 section:c_uint32 implicit_addend:c_bool",
    "JitcoreImageView": "bytes:c_void_p len:c_size_t sections:c_void_p section_count:c_size_t symbols:c_void_p symbol_count:c_size_t relocations:c_void_p relocation_count:c_size_t names:c_void_p names_len:c_size_t alignment:c_uint64 entry:c_uint64 flags:c_uint32 machine:c_uint16 file_type:c_uint16 is_64_bit:c_bool is_big_endian:c_bool",
    "JitcoreSymbolInfo": "name:c_char_p address:c_uint64 size:c_uint64 kind:c_uint32 hidden:c_bool",
    "JitcoreSymbol": "name:c_char_p address:c_uint64",
    "JitcoreNamespaceOptions": "size:c_size_t name:c_char_p dependencies:c_void_p dependency_count:c_size_t resolver:JitcoreNamespaceResolver supplier:JitcoreSupplier on_failure:JitcoreFailureHandler context:c_void_p flags:c_uint32",
    "JitcoreDefinition": "name:c_char_p address:c_uint64 flags:c_uint32",
    "JitcoreStackMapEntry": "pc:c_uint32 frame_size:c_uint32 slots:c_void_p slot_count:c_size_t",
    "JitcoreSafepoint": "map:c_void_p address:c_uint64 frame_size:c_uint64 id:c_uint64 function:c_uint64 index:c_uint32 kind:c_uint32",
    "JitcorePlace": "kind:c_uint32 dwarf_register:c_uint32 offset:c_int64",
    "JitcoreRoot": "place:JitcorePlace base:JitcorePlace width:c_uint32 kind:c_uint32",
    "JitcoreAddressInfo": "library:c_void_p function:c_uint64 function_size:c_uint64 safepoint:JitcoreSafepoint library_name_len:c_size_t function_name_len:c_size_t library_name:c_char[128] function_name:c_char[512]",
    "JitcoreWalkOptions": "size:c_size_t stack_end:c_uint64 pc:c_uint64 sp:c_uint64 fp:c_uint64 saved_registers:c_void_p flags:c_uint32",
    "JitcoreLocation": "kind:c_uint32 size:c_uint16 dwarf_register:c_uint16 value:c_int64",
    "JitcoreStatepoint": "calling_convention:c_uint32 flags:c_uint32 deopt_count:c_uint32 pair_count:c_uint32 alloca_count:c_uint32",
    "JitcoreSlot": "address:c_void_p base:c_void_p width:c_uint32 kind:c_uint32",
    "JitcoreFrame": "pc:c_uint64 sp:c_uint64 fp:c_uint64 saved_registers:c_void_p safepoint:JitcoreSafepoint slots:c_void_p slot_count:c_size_t",
}

# The result, then the parameters.
CALLBACKS = {
    "JitcoreInvalidationCallback": "void c_void_p c_void_p c_size_t",
    "JitcoreCompileCallback": "void c_void_p c_void_p",
    "JitcoreObjectVisitor": "void c_void_p c_void_p c_size_t",
    "JitcoreCancelCheck": "c_bool c_void_p",
    "JitcoreAcceptOperands": "c_bool c_void_p c_void_p c_void_p",
    "JitcoreResolver": "c_bool c_void_p c_char_p c_uint64*",
    "JitcoreNamespaceResolver": "c_uint32 c_void_p c_char_p c_uint64*",
    "JitcoreSupplier": "void c_void_p c_uint64 c_void_p",
    "JitcoreFailureHandler": "c_uint64 c_void_p c_char_p c_void_p",
    "JitcoreReferenceVisitor": "void c_void_p c_void_p c_size_t",
    "JitcoreRootVisitor": "void c_void_p c_void_p",
    "JitcoreFrameVisitor": "c_bool c_void_p c_void_p",
}

# Likewise. A call releases the GIL.
FUNCTIONS = {
    "jitcore_block_publish": "c_bool c_void_p c_uint64 c_void_p JitcoreEntry* c_void_p*",
    "jitcore_block_find": "c_bool c_void_p c_uint64 c_uint32 c_uint64 JitcoreEntry* c_void_p*",
    "jitcore_block_info": "c_bool c_void_p c_uint64 JitcoreBlockInfo* c_void_p*",
    "jitcore_block_name": "c_void_p c_void_p c_uint64 c_void_p*",
    "jitcore_block_data": "c_bool c_void_p c_uint64 c_uint64* c_void_p*",
    "jitcore_block_patch": "c_bool c_void_p c_uint64 c_uint32 c_uint64 c_void_p*",
    "jitcore_block_retarget": "c_bool c_void_p c_uint64 c_uint32 c_void_p c_void_p*",
    "jitcore_block_at": "c_bool c_void_p c_uint64 JitcoreBlockInfo*",
    "jitcore_owner_blocks": "c_bool c_void_p c_uint64 c_void_p c_size_t c_size_t* c_void_p*",
    "jitcore_block_free": "c_bool c_void_p c_uint64 c_void_p*",
    "jitcore_cache_new": "c_void_p c_void_p c_void_p*",
    "jitcore_cache_dispose": "void c_void_p",
    "jitcore_cache_epoch": "c_uint64 c_void_p",
    "jitcore_cache_reclaim": "c_bool c_void_p c_uint64 c_void_p c_size_t c_uint64* c_void_p*",
    "jitcore_owner_new": "c_uint64 c_void_p c_uint64 c_bool c_void_p*",
    "jitcore_owner_free": "c_bool c_void_p c_uint64 c_void_p*",
    "jitcore_assumption_kind": "c_uint32 c_void_p c_char_p c_bool c_void_p*",
    "jitcore_draft_new": "c_uint64 c_void_p c_void_p*",
    "jitcore_draft_assume": "c_bool c_void_p c_uint64 c_uint32 c_uint64 c_void_p*",
    "jitcore_draft_discard": "c_bool c_void_p c_uint64 c_void_p*",
    "jitcore_invalidate_key": "c_bool c_void_p c_uint32 c_uint64 c_uint64* c_void_p*",
    "jitcore_invalidate_kind": "c_bool c_void_p c_uint32 c_uint64* c_void_p*",
    "jitcore_invalidate_all": "c_bool c_void_p c_uint64* c_void_p*",
    "jitcore_invalidate_block": "c_bool c_void_p c_uint64 c_uint64* c_void_p*",
    "jitcore_cache_visit_objects": "c_bool c_void_p c_uint64 c_uint32 JitcoreObjectVisitor c_void_p c_void_p*",
    "jitcore_counter": "c_void_p c_void_p c_uint32 c_char_p c_void_p*",
    "jitcore_cache_totals": "c_bool c_void_p JitcoreCacheTotals* c_void_p*",
    "jitcore_cache_report": "c_void_p c_void_p c_uint32 c_size_t c_void_p*",
    "jitcore_cache_reset_statistics": "void c_void_p",
    "jitcore_stub_new": "c_bool c_void_p c_void_p JitcoreEntry* c_void_p*",
    "jitcore_stub_retarget": "c_bool c_void_p c_uint64 c_void_p c_void_p*",
    "jitcore_stub_calls": "c_bool c_void_p c_uint64 c_uint64* c_void_p*",
    "jitcore_stub_free": "c_bool c_void_p c_uint64 c_void_p*",
    "jitcore_set_cancel_check": "void JitcoreCancelCheck c_void_p",
    "jitcore_compile": "c_void_p c_void_p c_void_p c_void_p*",
    "jitcore_compiled_bytes": "c_void_p c_void_p c_size_t*",
    "jitcore_compiled_compiler": "c_uint32 c_void_p",
    "jitcore_compiled_dispose": "void c_void_p",
    "jitcore_engine_target": "c_void_p c_void_p c_uint32 c_void_p*",
    "jitcore_library_tier": "c_uint32 c_void_p",
    "jitcore_library_optimize": "c_bool c_void_p c_void_p*",
    "jitcore_disassemble": "c_void_p c_uint32 c_uint64 c_void_p c_size_t c_void_p*",
    "jitcore_disassemble_buffer": "c_void_p c_void_p c_void_p*",
    "jitcore_disassemble_function": "c_void_p c_void_p c_char_p c_void_p*",
    "jitcore_disassemble_block": "c_void_p c_void_p c_uint64 c_void_p*",
    "jitcore_disassemble_in_process": "c_void_p c_void_p c_size_t c_void_p c_size_t c_void_p*",
    "jitcore_listing_instructions": "c_void_p c_void_p c_size_t*",
    "jitcore_listing_text": "c_char_p c_void_p c_void_p*",
    "jitcore_listing_dispose": "void c_void_p",
    "jitcore_near_diff": "c_void_p c_void_p c_void_p JitcoreAcceptOperands c_void_p c_void_p*",
    "jitcore_diff_equivalent": "c_bool c_void_p",
    "jitcore_diff_differences": "c_void_p c_void_p c_size_t*",
    "jitcore_diff_text": "c_char_p c_void_p c_void_p*",
    "jitcore_diff_dispose": "void c_void_p",
    "jitcore_engine_new": "c_void_p c_void_p c_void_p*",
    "jitcore_engine_dispose": "void c_void_p",
    "jitcore_lookup": "c_void_p c_void_p c_char_p c_char_p c_uint64* c_void_p*",
    "jitcore_image_new": "c_void_p c_void_p c_size_t c_void_p c_void_p*",
    "jitcore_image_symbol": "c_bool c_void_p c_char_p c_uint64*",
    "jitcore_image_applied_size_bound": "c_bool c_void_p c_size_t* c_void_p*",
    "jitcore_image_apply": "c_bool c_void_p c_uint64 JitcoreResolver c_void_p c_void_p c_size_t c_size_t* c_void_p*",
    "jitcore_image_dispose": "void c_void_p",
    "jitcore_image_view": "c_bool c_void_p JitcoreImageView* c_void_p*",
    "jitcore_library_find_all": "c_size_t c_void_p c_char_p c_size_t c_void_p",
    "jitcore_library_symbols": "c_size_t c_void_p c_void_p c_size_t",
    "jitcore_library_finalize": "c_bool c_void_p c_void_p*",
    "jitcore_library_dispose": "c_bool c_void_p c_void_p*",
    "jitcore_link": "c_void_p c_void_p c_char_p c_void_p c_size_t c_void_p c_size_t c_void_p c_size_t c_void_p*",
    "jitcore_namespace_new": "c_void_p c_void_p c_void_p c_void_p*",
    "jitcore_namespace_dispose": "c_bool c_void_p c_void_p*",
    "jitcore_namespace_link_against": "c_bool c_void_p c_void_p c_size_t c_void_p*",
    "jitcore_namespace_initialize": "c_bool c_void_p c_void_p*",
    "jitcore_namespace_finalize": "c_bool c_void_p c_void_p*",
    "jitcore_namespace_lookup": "c_bool c_void_p c_char_p c_uint64* c_void_p c_void_p*",
    "jitcore_namespace_lookup_lazy": "c_bool c_void_p c_char_p c_uint64* c_void_p c_void_p*",
    "jitcore_namespace_contains": "c_bool c_void_p c_char_p",
    "jitcore_namespace_link": "c_bool c_void_p c_uint64 c_void_p*",
    "jitcore_namespace_add": "c_uint64 c_void_p c_void_p c_uint64 c_void_p*",
    "jitcore_namespace_define": "c_uint64 c_void_p c_void_p c_size_t c_uint64 c_void_p*",
    "jitcore_namespace_declare": "c_uint64 c_void_p c_void_p c_size_t c_uint64 c_bool c_uint64 c_void_p*",
    "jitcore_supply": "c_bool c_void_p c_void_p c_void_p*",
    "jitcore_namespace_merge": "c_bool c_void_p c_uint64 c_uint64 c_void_p*",
    "jitcore_namespace_remove": "c_bool c_void_p c_uint64 c_void_p*",
    "jitcore_stack_map_build": "c_size_t c_void_p c_size_t c_void_p c_size_t c_void_p*",
    "jitcore_stack_map_find_all": "c_size_t c_void_p c_void_p c_size_t c_void_p",
    "jitcore_safepoint_roots_all": "c_size_t c_void_p c_size_t c_void_p c_void_p c_size_t",
    "jitcore_safepoint_slots_all": "c_size_t c_void_p c_size_t c_void_p c_void_p c_size_t",
    "jitcore_find_address": "c_bool c_uint64 JitcoreAddressInfo*",
    "jitcore_stack_map_new": "c_void_p c_uint32 c_void_p c_size_t c_uint64 c_void_p*",
    "jitcore_stack_map_dispose": "void c_void_p",
    "jitcore_library_stack_map": "c_void_p c_void_p c_size_t",
    "jitcore_walk_references": "c_bool c_void_p JitcoreReferenceVisitor c_void_p c_void_p*",
    "jitcore_stack_map_register": "c_void_p c_uint32 c_void_p c_size_t c_uint64 c_uint64 c_void_p*",
    "jitcore_stack_map_registered": "c_void_p c_void_p",
    "jitcore_stack_map_unregister": "void c_void_p",
    "jitcore_walk_roots": "c_bool c_void_p JitcoreRootVisitor c_void_p c_void_p*",
    "jitcore_walk_frames": "c_bool c_void_p JitcoreFrameVisitor c_void_p c_void_p*",
    "jitcore_string_dispose": "void c_void_p",
}

# Likewise. A call keeps the GIL.
BRIEF_FUNCTIONS = {
    "jitcore_error_kind": "c_uint32 c_void_p",
    "jitcore_find_safepoint": "c_bool c_uint64 c_void_p",
    "jitcore_library_symbol": "c_uint64 c_void_p c_char_p",
    "jitcore_safepoint_live_outs": "c_size_t c_void_p c_void_p c_size_t",
    "jitcore_safepoint_locations": "c_size_t c_void_p c_void_p c_size_t",
    "jitcore_safepoint_roots": "c_size_t c_void_p c_void_p c_size_t",
    "jitcore_safepoint_slots": "c_size_t c_void_p c_uint64 c_void_p c_size_t",
    "jitcore_safepoint_sp": "c_uint64 c_void_p c_uint64",
    "jitcore_safepoint_statepoint": "c_bool c_void_p JitcoreStatepoint*",
    "jitcore_stack_map_count": "c_size_t c_void_p",
    "jitcore_stack_map_find": "c_bool c_void_p c_uint64 c_void_p",
    "jitcore_stack_map_get": "c_bool c_void_p c_size_t c_void_p",
    "jitcore_stack_map_get_all": "c_size_t c_void_p c_size_t c_size_t c_void_p",
}
