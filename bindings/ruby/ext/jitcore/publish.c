/* Making blocks and stubs, and changing where they lead. */
#include "kept.h"
#include "library.h"
#include "members.h"
#include "safepoint.h"

static VALUE position_class, data_offset_class;

FAMILY(reference_kinds, JITCORE_REFERENCE_, IS(JITCORE_REFERENCE_ABSOLUTE), IS(JITCORE_REFERENCE_BRANCH),
       IS(JITCORE_REFERENCE_CALL), IS(JITCORE_REFERENCE_RELATIVE), IS(JITCORE_REFERENCE_TABLE_ENTRY));
FAMILY(code_flags, JITCORE_CODE_, IS(JITCORE_CODE_KEEPS_FRAME_POINTER));
FAMILY(ways_in, JITCORE_ENTERED_, IS(JITCORE_ENTERED_UNKNOWN), IS(JITCORE_ENTERED_CALLED), IS(JITCORE_ENTERED_IN_FRAME));

static bool is_a(VALUE value, VALUE class) { return RTEST(rb_obj_is_kind_of(value, class)); }

/* A Position, or an offset into the inline bytes. */
static uint32_t to_position(VALUE value) {
    bool is_position = is_a(value, position_class);
    uint32_t offset = to_u32(is_position ? RSTRUCT_GET(value, 0) : value, "a position");
    if (offset >= JITCORE_OUTLINED) rb_raise(rb_eRangeError, "a position is out of range: %u", offset);
    return is_position && RTEST(RSTRUCT_GET(value, 1)) ? JITCORE_OUTLINED + offset : offset;
}

static JitcoreTarget to_symbol_target(Scratch *scratch, VALUE library, VALUE name) {
    Handle *handle = handle_of(library, &library_type);
    kept_follow(handle_of(scratch->cache, &cache_type), handle);
    return (JitcoreTarget){JITCORE_TARGET_SYMBOL, .library = handle->pointer, .symbol = scratch_text(scratch, name)};
}

static JitcoreTarget to_target(Scratch *scratch, VALUE value) {
    VALUE cache = scratch->cache;
    if (NIL_P(value)) return (JitcoreTarget){.kind = JITCORE_TARGET_NONE};
    if (RB_INTEGER_TYPE_P(value)) return (JitcoreTarget){JITCORE_TARGET_ADDRESS, .value = to_u64(value, "a target")};
    if (is_a(value, position_class)) return (JitcoreTarget){JITCORE_TARGET_OWN, .value = to_position(value)};
    if (is_a(value, data_offset_class)) {
        return (JitcoreTarget){JITCORE_TARGET_DATA, .value = to_u64(RSTRUCT_GET(value, 0), "an offset")};
    }
    if (is_a(value, block_class)) {
        return (JitcoreTarget){JITCORE_TARGET_BLOCK, .value = member_id(cache, block_class, value)};
    }
    if (is_a(value, stub_class)) {
        return (JitcoreTarget){JITCORE_TARGET_STUB, .value = member_id(cache, stub_class, value)};
    }
    if (RB_TYPE_P(value, T_ARRAY) && RARRAY_LEN(value) == 2) {
        return to_symbol_target(scratch, RARRAY_AREF(value, 0), RARRAY_AREF(value, 1));
    }
    rb_raise(rb_eTypeError, "a target must be an address, a Position, a Block, a Stub or [library, symbol], not %s",
             rb_obj_classname(value));
}

static void store_target(Scratch *scratch, const Field *field, VALUE value, void *record) {
    PLACE(JitcoreTarget, record, field->offset) = to_target(scratch, value);
}

static void store_position(Scratch *scratch, const Field *field, VALUE value, void *record) {
    (void)scratch;
    PLACE(uint32_t, record, field->offset) = to_position(value);
}

static void store_owner(Scratch *scratch, const Field *field, VALUE value, void *record) {
    PLACE(uint64_t, record, field->offset) = member_id(scratch->cache, owner_class, value);
}

static void store_slots(Scratch *scratch, const Field *field, VALUE value, void *record) {
    Check_Type(value, T_ARRAY);
    int32_t *slots = scratch_array(scratch, RARRAY_LEN(value), sizeof *slots);
    for (long i = 0; i < RARRAY_LEN(value); i++) {
        Check_Type(RARRAY_AREF(value, i), T_FIXNUM);
        slots[i] = FIX2INT(RARRAY_AREF(value, i));
    }
    PLACE(int32_t *, record, field->offset) = slots;
    PLACE(size_t, record, field->length_offset) = RARRAY_LEN(value);
}

#define RECORD JitcoreCodePart
LAYOUT(part_layout, 1, BYTES(data, len), NUMBER(unwind_len), BYTES(stack_map, stack_map_len));
#undef RECORD

/* A String stands for `{data: string}`. */
static void store_part(Scratch *scratch, const Field *field, VALUE value, void *record) {
    JitcoreCodePart *part = &PLACE(JitcoreCodePart, record, field->offset);
    if (RB_TYPE_P(value, T_HASH)) to_record(scratch, &part_layout, value, part);
    else part->data = scratch_bytes(scratch, value, &part->len);
}

/* They can be written only once the bytes are known. */
static void store_later(Scratch *scratch, const Field *field, VALUE value, void *record) {
    (void)scratch, (void)field, (void)record;
    Check_Type(value, T_HASH);
}

#define RECORD JitcoreReference
LAYOUT(reference_layout, 3, IN(at, at, store_position, ), CONSTANT(kind, reference_kinds),
       IN(target, target, store_target, ), NUMBER(addend));
#undef RECORD

#define RECORD JitcoreResumePoint
LAYOUT(resume_point_layout, 2, IN(at, at, store_position, ), IN(exit, exit, store_target, ));
#undef RECORD

#define RECORD JitcoreSourceLine
LAYOUT(line_layout, 2, IN(at, at, store_position, ), NUMBER(line));
#undef RECORD

#define RECORD JitcorePatchable
LAYOUT(patchable_layout, 2, IN(at, at, store_position, ), NUMBER(width));
#undef RECORD

#define RECORD JitcoreBlockSafepoint
LAYOUT(safepoint_layout, 1, IN(at, at, store_position, ), NUMBER(root_registers),
       IN(root_slots, root_slots, store_slots, LENGTH(root_slot_count)));
#undef RECORD

#define RECORD JitcoreCode
LAYOUT(code_layout, 1, IN(inline, inline_part, store_part, ), IN(outlined, outlined_part, store_part, ),
       IN(exit, exit, store_target, ), ARRAY(references, reference_count, reference_layout),
       ARRAY(resume_points, resume_point_count, resume_point_layout), IN(objects, objects, store_later, ),
       IN(owner, owner, store_owner, ), NUMBER(bytecode_start), NUMBER(bytecode_end), NUMBER(version), TEXT(name),
       CONSTANT(stack_map_format, stack_map_formats), TEXT(source_file), ARRAY(lines, line_count, line_layout),
       ARRAY(patchable, patchable_count, patchable_layout), ARRAY(safepoints, safepoint_count, safepoint_layout),
       BYTES(data, data_len), NUMBER(inline_alignment), NUMBER(outlined_alignment), NUMBER(data_alignment),
       FLAGS(flags, code_flags));
#undef RECORD

#define RECORD JitcoreStubOptions
LAYOUT(stub_layout, 1, IN(fallback, fallback, store_target, ), NUMBER(value), IN(owner, owner, store_owner, ),
       NUMBER(threshold), CONSTANT(entered, ways_in), NUMBER(root_registers),
       IN(root_slots, root_slots, store_slots, LENGTH(root_slot_count)));
#undef RECORD

typedef struct {
    JitcoreCode *code;
    uint32_t *positions;
    VALUE *objects;
} Embedding;

static int embed_one(VALUE key, VALUE object, VALUE data) {
    Embedding *embedding = (Embedding *)data;
    JitcoreCode *code = embedding->code;
    uint32_t position = to_position(key), offset = position % JITCORE_OUTLINED;
    const JitcoreCodePart *part = position == offset ? &code->inline_part : &code->outlined_part;
    if (offset + sizeof object > part->len) {
        rb_raise(error_class(JITCORE_ERROR_INVALID_ARGUMENT), "the object at offset %u lies outside its %zu bytes of code",
                 offset, part->len);
    }
    memcpy((char *)part->data + offset, &object, sizeof object);
    embedding->objects[code->object_count] = object;
    embedding->positions[code->object_count++] = position;
    return ST_CONTINUE;
}

static void make_writable(Scratch *scratch, JitcoreCodePart *part) {
    if (part->len) part->data = memcpy(scratch_array(scratch, part->len, 1), part->data, part->len);
}

/* Writes each object into a copy of the code. Gives the objects, which are pinned. */
static const VALUE *embed(Scratch *scratch, VALUE objects, JitcoreCode *code) {
    if (NIL_P(objects)) return NULL;
    make_writable(scratch, &code->inline_part);
    make_writable(scratch, &code->outlined_part);
    Embedding embedding = {code, scratch_array(scratch, RHASH_SIZE(objects), sizeof(uint32_t)),
                           scratch_array(scratch, RHASH_SIZE(objects), sizeof(VALUE))};
    rb_hash_foreach(objects, embed_one, (VALUE)&embedding);
    code->objects = embedding.positions;
    return embedding.objects;
}

static VALUE publish(VALUE cache, uint64_t draft, VALUE description) {
    Scratch scratch;
    scratch_start(&scratch);
    scratch.cache = cache;
    JitcoreCode code = {.size = sizeof code};
    to_record(&scratch, &code_layout, description, &code);
    const VALUE *objects = embed(&scratch, rb_hash_lookup(description, ID2SYM(rb_intern("objects"))), &code);
    JitcoreEntry entry;
    char *error;
    jitcore_block_publish(cache_of(cache), draft, &code, &entry, &error);
    for (size_t i = 0; i < code.object_count; i++) RB_OBJ_WRITTEN(cache, Qundef, objects[i]);
    scratch_end(&scratch);
    check(error);
    return member_new(cache, block_class, entry.id);
}

static VALUE cache_publish(VALUE self, VALUE description) { return publish(self, 0, description); }

static VALUE draft_publish(VALUE self, VALUE description) {
    VALUE cache = rb_ivar_get(self, rb_intern("@cache"));
    VALUE block = publish(cache, member_id(cache, draft_class, self), description);
    rb_ivar_set(self, rb_intern("@finished"), Qtrue);
    return block;
}

static VALUE cache_stub(VALUE self, VALUE description) {
    Scratch scratch;
    scratch_start(&scratch);
    scratch.cache = self;
    JitcoreStubOptions options = {.size = sizeof options};
    to_record(&scratch, &stub_layout, description, &options);
    JitcoreEntry entry;
    char *error;
    jitcore_stub_new(cache_of(self), &options, &entry, &error);
    scratch_end(&scratch);
    check(error);
    return stub_new(self, entry.id, entry.address);
}

static VALUE stub_retarget(VALUE self, VALUE destination) {
    Scratch scratch;
    scratch_start(&scratch);
    scratch.cache = rb_ivar_get(self, rb_intern("@cache"));
    JitcoreTarget target = to_target(&scratch, destination);
    Member stub = member_of(self, stub_class);
    char *error;
    jitcore_stub_retarget(stub.handle->pointer, stub.id, &target, &error);
    scratch_end(&scratch);
    check(error);
    return self;
}

static VALUE block_retarget(VALUE self, VALUE at, VALUE destination) {
    Member block = member_of(self, block_class);
    Scratch scratch;
    scratch_start(&scratch);
    scratch.cache = block.cache;
    JitcoreTarget target = to_target(&scratch, destination);
    char *error;
    jitcore_block_retarget(block.handle->pointer, block.id, to_position(at), &target, &error);
    scratch_end(&scratch);
    check(error);
    return self;
}

static VALUE patch(VALUE self, VALUE at, uint64_t value) {
    Member block = member_of(self, block_class);
    char *error;
    jitcore_block_patch(block.handle->pointer, block.id, to_position(at), value, &error);
    check(error);
    return block.cache;
}

static VALUE block_patch(VALUE self, VALUE at, VALUE number) {
    patch(self, at, to_word(number, "the value"));
    return self;
}

static VALUE block_patch_object(VALUE self, VALUE at, VALUE object) {
    VALUE cache = patch(self, at, object);
    RB_OBJ_WRITTEN(cache, Qundef, object);
    return self;
}

void init_publish(VALUE cache_class) {
    position_class = rb_struct_define_under(jitcore_module, "Position", "offset", "outlined", NULL);
    rb_gc_register_mark_object(position_class);
    data_offset_class = rb_struct_define_under(jitcore_module, "DataOffset", "offset", NULL);
    rb_gc_register_mark_object(data_offset_class);
    rb_define_method(cache_class, "publish", cache_publish, 1);
    rb_define_method(cache_class, "stub", cache_stub, 1);
    rb_define_method(draft_class, "publish", draft_publish, 1);
    rb_define_method(stub_class, "retarget", stub_retarget, 1);
    rb_define_method(block_class, "retarget", block_retarget, 2);
    rb_define_method(block_class, "patch", block_patch, 2);
    rb_define_method(block_class, "patch_object", block_patch_object, 2);
}
