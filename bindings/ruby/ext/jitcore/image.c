#include "call.h"
#include "convert.h"

static const rb_data_type_t image_type = HANDLE_TYPE("Image");

FAMILY(selections, JITCORE_IMAGE_SELECT_, IS(JITCORE_IMAGE_SELECT_ALL), IS(JITCORE_IMAGE_SELECT_ALLOCATED),
       IS(JITCORE_IMAGE_SELECT_PROGBITS));
FAMILY(image_symbol_kinds, JITCORE_IMAGE_SYMBOL_, IS(JITCORE_IMAGE_SYMBOL_PLACED),
       IS(JITCORE_IMAGE_SYMBOL_ABSOLUTE), IS(JITCORE_IMAGE_SYMBOL_UNDEFINED), IS(JITCORE_IMAGE_SYMBOL_RESOLVED),
       IS(JITCORE_IMAGE_SYMBOL_UNPLACED));

static VALUE load_name(const Field *field, const void *record, const void *view) {
    return rb_utf8_str_new_cstr(((const JitcoreImageView *)view)->names + PLACE(uint32_t, record, field->offset));
}

#define RECORD JitcoreImageOptions
LAYOUT(options_layout, 0, TEXT(label), NUMBER(min_alignment), NUMBER(origin), NUMBER(size_limit),
       CONSTANT(selection, selections));
#undef RECORD

#define RECORD JitcoreImageSection
LAYOUT(section_layout, 0, OUT(name, name, load_name, ), NUMBER(kind), NUMBER(flags), NUMBER(offset),
       NUMBER(file_offset), NUMBER(size), NUMBER(link), NUMBER(info), NUMBER(alignment), NUMBER(entry_size),
       NUMBER(address), NUMBER(file_size), FLAG(placed));
#undef RECORD

#define RECORD JitcoreImageSymbol
LAYOUT(symbol_layout, 0, OUT(name, name, load_name, ), NUMBER(value), NUMBER(size),
       CONSTANT(kind, image_symbol_kinds), NUMBER(section), NUMBER(info), NUMBER(other), FLAG(used));
#undef RECORD

#define RECORD JitcoreImageRelocation
LAYOUT(relocation_layout, 0, NUMBER(site), NUMBER(target), NUMBER(kind), NUMBER(symbol), NUMBER(addend),
       NUMBER(section), FLAG(implicit_addend));
#undef RECORD

#define RECORD JitcoreImageView
LAYOUT(header_layout, 0, NUMBER(alignment), NUMBER(entry), NUMBER(flags), NUMBER(machine), NUMBER(file_type),
       FLAG(is_64_bit), FLAG(is_big_endian));
#undef RECORD

static void dispose(Handle *handle, char **error) {
    (void)error;
    jitcore_image_dispose(handle->pointer);
}

static bool resolve(void *resolver, const char *name, uint64_t *address) {
    return call_resolver(resolver, name, address);
}

static JitcoreImageView view_of(VALUE self) {
    JitcoreImageView view;
    char *error;
    jitcore_image_view(handle_of(self, &image_type)->pointer, &view, &error);
    check(error);
    return view;
}

typedef struct {
    const void *file;
    size_t len;
    JitcoreImageOptions options;
} Request;

static void lay_out(Call *call, void *data) {
    Request *request = data;
    call->result->pointer = jitcore_image_new(request->file, request->len, &request->options, &call->error);
}

static VALUE image_create(VALUE class, VALUE file, VALUE settings, VALUE resolver) {
    Scratch scratch;
    scratch_start(&scratch);
    Request request = {.options = {.size = sizeof request.options, .resolver_context = &resolver}};
    if (!NIL_P(resolver)) request.options.resolver = resolve;
    request.file = scratch_bytes(&scratch, file, &request.len);
    to_record(&scratch, &options_layout, settings, &request.options);
    Call call = {.is_long = request.len > LONG_INPUT, .calls_back = !NIL_P(resolver)};
    VALUE self = handle_new(class, &image_type, dispose, &call.result);
    call_run(&call, lay_out, &request);
    scratch_end(&scratch);
    call_finish(&call);
    JitcoreImageView view = view_of(self);
    call.result->size = view.len + view.names_len + view.section_count * sizeof *view.sections +
                        view.symbol_count * sizeof *view.symbols + view.relocation_count * sizeof *view.relocations;
    return self;
}

static VALUE image_bytes(VALUE self) {
    JitcoreImageView view = view_of(self);
    return rb_str_new((const char *)view.bytes, (long)view.len);
}

static VALUE image_header(VALUE self) {
    JitcoreImageView view = view_of(self);
    return from_record(&header_layout, &view, NULL);
}

static VALUE image_sections(VALUE self) {
    JitcoreImageView view = view_of(self);
    return from_records(&section_layout, view.sections, view.section_count, &view);
}

static VALUE image_symbols(VALUE self) {
    JitcoreImageView view = view_of(self);
    return from_records(&symbol_layout, view.symbols, view.symbol_count, &view);
}

static VALUE image_relocations(VALUE self) {
    JitcoreImageView view = view_of(self);
    return from_records(&relocation_layout, view.relocations, view.relocation_count, NULL);
}

static VALUE image_symbol(VALUE self, VALUE name) {
    Scratch scratch;
    scratch_start(&scratch);
    uint64_t offset;
    bool found = jitcore_image_symbol(handle_of(self, &image_type)->pointer, scratch_text(&scratch, name), &offset);
    scratch_end(&scratch);
    return found ? ULL2NUM(offset) : Qnil;
}

static VALUE image_applied_size_bound(VALUE self) {
    size_t size;
    char *error;
    jitcore_image_applied_size_bound(handle_of(self, &image_type)->pointer, &size, &error);
    check(error);
    return SIZET2NUM(size);
}

typedef struct {
    uint64_t base;
    VALUE resolver;
    char *buffer;
    size_t capacity, len;
} Application;

static void apply(Call *call, void *data) {
    Application *it = data;
    jitcore_image_apply(call->handle->pointer, it->base, NIL_P(it->resolver) ? NULL : resolve, &it->resolver,
                        it->buffer, it->capacity, &it->len, &call->error);
}

static VALUE image_apply(VALUE self, VALUE base) {
    Application it = {.base = to_u64(base, "base"), .resolver = rb_block_given_p() ? rb_block_proc() : Qnil};
    it.capacity = NUM2SIZET(image_applied_size_bound(self));
    /* Hidden, so that nothing can find and change it meanwhile. */
    VALUE bytes = rb_obj_hide(rb_str_buf_new((long)it.capacity));
    it.buffer = RSTRING_PTR(bytes);
    Call call = {.handle = handle_of(self, &image_type), .is_long = it.capacity > LONG_INPUT};
    call.calls_back = !NIL_P(it.resolver);
    call_run(&call, apply, &it);
    call_finish(&call);
    rb_str_set_len(rb_obj_reveal(bytes, rb_cString), (long)it.len);
    return bytes;
}

void init_image(void) {
    VALUE class = define_handle_class("Image");
    define_record(class, "Header", &header_layout);
    define_record(class, "Section", &section_layout);
    define_record(class, "Symbol", &symbol_layout);
    define_record(class, "Relocation", &relocation_layout);
    rb_define_private_method(rb_singleton_class(class), "create", image_create, 3);
    rb_define_method(class, "bytes", image_bytes, 0);
    rb_define_method(class, "header", image_header, 0);
    rb_define_method(class, "sections", image_sections, 0);
    rb_define_method(class, "symbols", image_symbols, 0);
    rb_define_method(class, "relocations", image_relocations, 0);
    rb_define_method(class, "[]", image_symbol, 1);
    rb_define_method(class, "applied_size_bound", image_applied_size_bound, 0);
    rb_define_method(class, "apply", image_apply, 1);
}
