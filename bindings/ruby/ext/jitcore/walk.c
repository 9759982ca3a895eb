#include "call.h"
#include "convert.h"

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
    const Layout *layout;
    const void *record;
} Walk;

static void yield_record(void *data) {
    Walk *walk = data;
    VALUE record = from_record(walk->layout, walk->record, NULL);
    rb_proc_call_with_block(walk->block, 1, &record, Qnil);
}

static void visit_root(void *walk, const JitcoreSlot *slot) {
    ((Walk *)walk)->record = slot;
    call_back(yield_record, walk);
}

static bool visit_frame(void *walk, const JitcoreFrame *frame) {
    ((Walk *)walk)->record = frame;
    return call_back(yield_record, walk);
}

static void run_walk(Call *call, void *data) {
    Walk *walk = data;
    if (walk->layout == &slot_layout) jitcore_walk_roots(&walk->options, visit_root, walk, &call->error);
    else jitcore_walk_frames(&walk->options, visit_frame, walk, &call->error);
}

static VALUE walk(int argc, const VALUE *argv, const Layout *layout) {
    VALUE settings;
    rb_scan_args(argc, argv, ":", &settings);
    rb_need_block();
    Scratch scratch;
    scratch_start(&scratch);
    Walk walk = {.options = {.size = sizeof walk.options}, .block = rb_block_proc(), .layout = layout};
    if (!NIL_P(settings)) to_record(&scratch, &options_layout, settings, &walk.options);
    Call call = {0};
    call_run(&call, run_walk, &walk);
    scratch_end(&scratch);
    call_finish(&call);
    return Qnil;
}

static VALUE walk_roots(int argc, VALUE *argv, VALUE self) {
    (void)self;
    return walk(argc, argv, &slot_layout);
}

static VALUE walk_frames(int argc, VALUE *argv, VALUE self) {
    (void)self;
    return walk(argc, argv, &frame_layout);
}

void init_walk(void) {
    define_record(jitcore_module, "Slot", &slot_layout);
    define_record(jitcore_module, "Frame", &frame_layout);
    rb_define_singleton_method(jitcore_module, "walk_roots", walk_roots, -1);
    rb_define_singleton_method(jitcore_module, "walk_frames", walk_frames, -1);
}
