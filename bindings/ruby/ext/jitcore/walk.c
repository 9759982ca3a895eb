#include "call.h"
#include "safepoint.h"

enum { SAVED_REGISTERS = 32 };

FAMILY(walk_flags, JITCORE_WALK_, IS(JITCORE_WALK_INTERRUPTED), IS(JITCORE_WALK_TRUST_FRAME_POINTERS));

static void store_registers(Scratch *scratch, const Field *field, VALUE value, void *record) {
    Check_Type(value, T_ARRAY);
    if (RARRAY_LEN(value) != SAVED_REGISTERS) rb_raise(rb_eArgError, "saved_registers must have 32 addresses");
    uint64_t *addresses = scratch_array(scratch, SAVED_REGISTERS, sizeof *addresses);
    for (int i = 0; i < SAVED_REGISTERS; i++) addresses[i] = to_u64(RARRAY_AREF(value, i), field->name);
    PLACE(uint64_t *, record, field->offset) = addresses;
}

#define RECORD JitcoreWalkOptions
LAYOUT(options_layout, 0, NUMBER(stack_end), NUMBER(pc), NUMBER(sp), NUMBER(fp),
       IN(saved_registers, saved_registers, store_registers, ), FLAGS(flags, walk_flags));
#undef RECORD

#define RECORD JitcoreSlot
LAYOUT(slot_layout, 0, NUMBER(address), NUMBER(base), NUMBER(width), CONSTANT(kind, root_kinds));
#undef RECORD

static void *slot_address(VALUE slot) { return (void *)to_u64(RSTRUCT_GET(slot, 0), "a slot's address"); }

static size_t slot_width(VALUE slot) { return RSTRUCT_GET(slot, 2) == INT2FIX(4) ? 4 : 8; }

/* Both CPUs are little-endian. */
static VALUE slot_value(VALUE self) {
    uint64_t value = 0;
    memcpy(&value, slot_address(self), slot_width(self));
    return ULL2NUM(value);
}

static VALUE slot_set_value(VALUE self, VALUE number) {
    size_t width = slot_width(self);
    uint64_t value = width == 4 ? to_u32(number, "a root") : to_word(number, "a root");
    memcpy(slot_address(self), &value, width);
    return number;
}

static VALUE load_registers(const Field *field, const void *record, const void *context) {
    (void)context;
    return from_words(PLACE(const uint64_t *, record, field->offset), SAVED_REGISTERS);
}

static VALUE load_slots(const Field *field, const void *record, const void *context) {
    (void)field;
    const JitcoreFrame *frame = record;
    return from_records(&slot_layout, frame->slots, frame->slot_count, context);
}

#define RECORD JitcoreFrame
LAYOUT(frame_layout, 0, NUMBER(pc), NUMBER(sp), NUMBER(fp), OUT(saved_registers, saved_registers, load_registers, ),
       OUT(safepoint, safepoint, load_safepoint, ), OUT(slots, slots, load_slots, ));
#undef RECORD

typedef struct {
    JitcoreWalkOptions options;
    VALUE block;
    /* What the block is being given: a record, or references. */
    const Layout *layout;
    const void *record;
    uint64_t *references;
    size_t count;
} Walk;

static void yield_record(void *data) {
    Walk *walk = data;
    VALUE record = from_record(walk->layout, walk->record, NULL);
    rb_proc_call_with_block(walk->block, 1, &record, Qnil);
}

static void visit_root(void *data, const JitcoreSlot *slot) {
    Walk *walk = data;
    walk->layout = &slot_layout, walk->record = slot;
    call_back(yield_record, walk);
}

static bool visit_frame(void *data, const JitcoreFrame *frame) {
    Walk *walk = data;
    walk->layout = &frame_layout, walk->record = frame;
    return call_back(yield_record, walk);
}

/* All are checked before any is replaced. */
static void yield_references(void *data) {
    Walk *walk = data;
    VALUE references = from_words(walk->references, walk->count);
    rb_proc_call_with_block(walk->block, 1, &references, Qnil);
    if ((size_t)RARRAY_LEN(references) != walk->count) rb_raise(rb_eArgError, "the number of references has changed");
    for (size_t i = 0; i < walk->count; i++) to_word(RARRAY_AREF(references, i), "a root");
    for (size_t i = 0; i < walk->count; i++) walk->references[i] = to_word(RARRAY_AREF(references, i), "a root");
}

static void visit_references(void *data, uint64_t *references, size_t count) {
    Walk *walk = data;
    walk->references = references, walk->count = count;
    call_back(yield_references, walk);
}

static VALUE walk(int argc, const VALUE *argv, void (*work)(Call *, void *)) {
    VALUE settings;
    rb_scan_args(argc, argv, ":", &settings);
    rb_need_block();
    Scratch scratch;
    scratch_start(&scratch);
    Walk walk = {.options = {.size = sizeof walk.options}, .block = rb_block_proc()};
    if (!NIL_P(settings)) to_record(&scratch, &options_layout, settings, &walk.options);
    Call call = {0};
    call_run(&call, work, &walk);
    scratch_end(&scratch);
    call_finish(&call);
    return Qnil;
}

#define WALK(what, visitor)                                                         \
    static void run_##what(Call *call, void *walk) {                                \
        jitcore_walk_##what(&((Walk *)walk)->options, visitor, walk, &call->error); \
    }                                                                               \
    static VALUE walk_##what(int argc, VALUE *argv, VALUE self) {                   \
        (void)self;                                                                 \
        return walk(argc, argv, run_##what);                                        \
    }

WALK(roots, visit_root)
WALK(references, visit_references)
WALK(frames, visit_frame)

void init_walk(void) {
    define_record(jitcore_module, "Slot", &slot_layout);
    rb_define_method(slot_layout.class, "value", slot_value, 0);
    rb_define_method(slot_layout.class, "value=", slot_set_value, 1);
    define_record(jitcore_module, "Frame", &frame_layout);
    rb_define_singleton_method(jitcore_module, "walk_roots", walk_roots, -1);
    rb_define_singleton_method(jitcore_module, "walk_references", walk_references, -1);
    rb_define_singleton_method(jitcore_module, "walk_frames", walk_frames, -1);
}
