#include "call.h"
#include "library.h"
#include "members.h"

static const rb_data_type_t listing_type = HANDLE_TYPE("Listing"), diff_type = HANDLE_TYPE("Diff");
static VALUE listing_class, diff_class;

/* Decoding is far slower, by the byte, than linking. */
enum { LONG_CODE = LONG_INPUT / 16 };

/* Roughly, for ObjectSpace.memsize_of. */
enum { LISTING_BYTES_PER_BYTE = 50 };

FAMILY(cpus, JITCORE_CPU_, IS(JITCORE_CPU_HOST), IS(JITCORE_CPU_X86_64), IS(JITCORE_CPU_AARCH64),
       IS(JITCORE_CPU_WASM32));
FAMILY(part_kinds, JITCORE_PART_, IS(JITCORE_PART_HOT), IS(JITCORE_PART_COLD), IS(JITCORE_PART_DATA),
       IS(JITCORE_PART_CONSTANT), IS(JITCORE_PART_TABLE));
FAMILY(annotation_kinds, JITCORE_ANNOTATION_, IS(JITCORE_ANNOTATION_SYMBOL), IS(JITCORE_ANNOTATION_NOTE),
       IS(JITCORE_ANNOTATION_SAFEPOINT));
FAMILY(reasons, JITCORE_DIFFERENCE_, IS(JITCORE_DIFFERENCE_ADDED), IS(JITCORE_DIFFERENCE_REMOVED),
       IS(JITCORE_DIFFERENCE_OPCODE), IS(JITCORE_DIFFERENCE_OPERAND), IS(JITCORE_DIFFERENCE_TARGET),
       IS(JITCORE_DIFFERENCE_RELOCATION), IS(JITCORE_DIFFERENCE_DATA));

#define RECORD JitcoreBufferRelocation
LAYOUT(relocation_layout, 1, NUMBER(offset), NUMBER(size), NUMBER(kind), NUMBER(target), NUMBER(addend),
       TEXT(symbol));
#undef RECORD

#define RECORD JitcoreBufferPart
LAYOUT(part_layout, 1, BYTES(data, len), CONSTANT(kind, part_kinds), NUMBER(address),
       ARRAY(relocations, relocation_count, relocation_layout), TEXT(name));
#undef RECORD

#define RECORD JitcoreAnnotation
LAYOUT(annotation_layout, 2, NUMBER(address), TEXT(text), CONSTANT(kind, annotation_kinds), NUMBER(size));
#undef RECORD

#define RECORD JitcoreCodeBuffer
LAYOUT(buffer_layout, 1, ARRAY(parts, part_count, part_layout), CONSTANT(cpu, cpus),
       ARRAY(annotations, annotation_count, annotation_layout));
#undef RECORD

static VALUE load_encoding(const Field *field, const void *record, const void *context) {
    (void)field, (void)context;
    const JitcoreInstruction *instruction = record;
    return rb_str_new((const char *)instruction->bytes, instruction->length);
}

#define RECORD JitcoreInstruction
LAYOUT(instruction_layout, 0, NUMBER(address), NUMBER(target), OUT(bytes, bytes, load_encoding, ), TEXT(mnemonic),
       TEXT(operands), TEXT(comment), TEXT(label), NUMBER(part), NUMBER(offset), FLAG(is_data));
#undef RECORD

#define RECORD JitcoreOperand
LAYOUT(operand_layout, 0, NUMBER(value), TEXT(symbol), NUMBER(part), NUMBER(offset), NUMBER(relocation_kind),
       FLAG(has_relocation));
#undef RECORD

static VALUE load_side(const Field *field, const void *record, const void *context) {
    const JitcoreInstruction *instruction = PLACE(const JitcoreInstruction *, record, field->offset);
    return instruction ? from_record(&instruction_layout, instruction, context) : Qnil;
}

#define RECORD JitcoreDifference
LAYOUT(difference_layout, 0, CONSTANT(reason, reasons), OUT(a, a, load_side, ), OUT(b, b, load_side, ));
#undef RECORD

static void dispose_listing(Handle *handle, char **error) {
    (void)error;
    jitcore_listing_dispose(handle->pointer);
}

static VALUE list(Call *call, Scratch *scratch, void (*work)(Call *, void *), void *data) {
    VALUE listing = handle_new(listing_class, &listing_type, dispose_listing, &call->result);
    call->is_long = scratch->input_bytes > LONG_CODE;
    call_run(call, work, data);
    scratch_end(scratch);
    call_finish(call);
    call->result->size = scratch->input_bytes * LISTING_BYTES_PER_BYTE;
    return listing;
}

typedef struct {
    uint32_t cpu;
    uint64_t address;
    const void *data;
    size_t len;
} Bytes;

static void list_bytes(Call *call, void *data) {
    const Bytes *bytes = data;
    call->result->pointer = jitcore_disassemble(bytes->cpu, bytes->address, bytes->data, bytes->len, &call->error);
}

static VALUE disassemble_bytes(VALUE self, VALUE code, VALUE cpu, VALUE address) {
    (void)self;
    Scratch scratch;
    scratch_start(&scratch);
    Bytes bytes = {.cpu = to_constant(&cpus, cpu, "cpu"), .address = to_u64(address, "address")};
    bytes.data = scratch_bytes(&scratch, code, &bytes.len);
    return list(&(Call){0}, &scratch, list_bytes, &bytes);
}

static void list_buffer(Call *call, void *buffer) {
    call->result->pointer = jitcore_disassemble_buffer(buffer, &call->error);
}

static VALUE disassemble_buffer(VALUE self, VALUE description) {
    (void)self;
    Scratch scratch;
    scratch_start(&scratch);
    JitcoreCodeBuffer buffer = {0};
    to_record(&scratch, &buffer_layout, description, &buffer);
    return list(&(Call){0}, &scratch, list_buffer, &buffer);
}

static void list_function(Call *call, void *symbol) {
    call->result->pointer = jitcore_disassemble_function(call->handle->pointer, symbol, &call->error);
}

static VALUE library_disassemble(VALUE self, VALUE name) {
    Scratch scratch;
    scratch_start(&scratch);
    const char *symbol = scratch_text(&scratch, name);
    return list(&(Call){.handle = handle_of(self, &library_type)}, &scratch, list_function, (void *)symbol);
}

static void list_in_process(Call *call, void *data) {
    const uint64_t *parts = data;
    call->result->pointer =
        jitcore_disassemble_in_process((void *)parts[0], parts[1], (void *)parts[2], parts[3], &call->error);
}

/* The GVL is kept, so that no Ruby thread frees or patches the code meanwhile. */
static VALUE disassemble_in_process(int argc, VALUE *argv, VALUE self) {
    (void)self;
    if (argc != 2) rb_check_arity(argc, 4, 4);
    Scratch scratch;
    scratch_start(&scratch);
    uint64_t parts[4] = {0};
    for (int i = 0; i < argc; i++) parts[i] = to_u64(argv[i], i % 2 ? "a length" : "an address");
    return list(&(Call){0}, &scratch, list_in_process, parts);
}

static void list_block(Call *call, void *block) {
    call->result->pointer = jitcore_disassemble_block(call->handle->pointer, *(uint64_t *)block, &call->error);
}

/* Likewise. */
static VALUE block_disassemble(VALUE self) {
    Member block = member_of(self, block_class);
    Scratch scratch;
    scratch_start(&scratch);
    return list(&(Call){.handle = block.handle}, &scratch, list_block, &block.id);
}

static VALUE listing_instructions(VALUE self) {
    size_t count;
    const JitcoreInstruction *lines = jitcore_listing_instructions(handle_of(self, &listing_type)->pointer, &count);
    return from_records(&instruction_layout, lines, count, NULL);
}

static VALUE listing_text(VALUE self) {
    char *error;
    const char *text = jitcore_listing_text(handle_of(self, &listing_type)->pointer, &error);
    check(error);
    return rb_utf8_str_new_cstr(text);
}

typedef struct {
    JitcoreCodeBuffer a, b;
    VALUE block;
    const JitcoreOperand *operands[2];
    bool accepted;
} Comparison;

static void ask(void *data) {
    Comparison *it = data;
    VALUE pair[] = {from_record(&operand_layout, it->operands[0], NULL),
                    from_record(&operand_layout, it->operands[1], NULL)};
    it->accepted = RTEST(rb_proc_call_with_block(it->block, 2, pair, Qnil));
}

static bool accept_operands(void *data, const JitcoreOperand *a, const JitcoreOperand *b) {
    Comparison *it = data;
    it->operands[0] = a, it->operands[1] = b;
    return call_back(ask, it) && it->accepted;
}

static void compare(Call *call, void *data) {
    Comparison *it = data;
    call->result->pointer =
        jitcore_near_diff(&it->a, &it->b, NIL_P(it->block) ? NULL : accept_operands, it, &call->error);
}

static void dispose_diff(Handle *handle, char **error) {
    (void)error;
    jitcore_diff_dispose(handle->pointer);
}

static VALUE near_diff(VALUE self, VALUE a, VALUE b) {
    (void)self;
    Scratch scratch;
    scratch_start(&scratch);
    Comparison it = {.block = rb_block_given_p() ? rb_block_proc() : Qnil};
    to_record(&scratch, &buffer_layout, a, &it.a);
    to_record(&scratch, &buffer_layout, b, &it.b);
    /* A block may be asked about every instruction, and each question would have to wait for the GVL. */
    Call call = {.is_long = scratch.input_bytes > LONG_CODE && NIL_P(it.block)};
    VALUE diff = handle_new(diff_class, &diff_type, dispose_diff, &call.result);
    call_run(&call, compare, &it);
    scratch_end(&scratch);
    call_finish(&call);
    size_t count;
    jitcore_diff_differences(call.result->pointer, &count);
    call.result->size = count * (sizeof(JitcoreDifference) + 2 * sizeof(JitcoreInstruction));
    return diff;
}

static const JitcoreDiff *diff_of(VALUE self) { return handle_of(self, &diff_type)->pointer; }

static VALUE diff_equivalent(VALUE self) { return jitcore_diff_equivalent(diff_of(self)) ? Qtrue : Qfalse; }

static VALUE diff_differences(VALUE self) {
    size_t count;
    const JitcoreDifference *differences = jitcore_diff_differences(diff_of(self), &count);
    return from_records(&difference_layout, differences, count, NULL);
}

static VALUE diff_text(VALUE self) {
    char *error;
    const char *text = jitcore_diff_text(diff_of(self), &error);
    check(error);
    return rb_utf8_str_new_cstr(text);
}

void init_diff(void) {
    listing_class = define_handle_class("Listing");
    define_record(jitcore_module, "Instruction", &instruction_layout);
    rb_define_method(listing_class, "instructions", listing_instructions, 0);
    rb_define_method(listing_class, "to_s", listing_text, 0);
    rb_define_private_method(rb_singleton_class(jitcore_module), "disassemble_bytes", disassemble_bytes, 3);
    rb_define_singleton_method(jitcore_module, "disassemble_buffer", disassemble_buffer, 1);
    rb_define_singleton_method(jitcore_module, "disassemble_in_process", disassemble_in_process, -1);
    rb_define_method(rb_const_get(jitcore_module, rb_intern("Library")), "disassemble", library_disassemble, 1);
    rb_define_method(block_class, "disassemble", block_disassemble, 0);

    diff_class = define_handle_class("Diff");
    define_record(diff_class, "Operand", &operand_layout);
    define_record(diff_class, "Difference", &difference_layout);
    rb_define_method(diff_class, "equivalent?", diff_equivalent, 0);
    rb_define_method(diff_class, "differences", diff_differences, 0);
    rb_define_method(diff_class, "to_s", diff_text, 0);
    rb_define_singleton_method(jitcore_module, "near_diff", near_diff, 2);
}
