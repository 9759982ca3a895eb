#include "library.h"
#include "safepoint.h"

static VALUE map_class;


/* A name may have been cut in the middle of a character. */
static VALUE load_name(const Field *field, const void *record, const void *context) {
    (void)context;
    const char *name = &PLACE(char, record, field->offset);
    return PLACE(size_t, record, field->length_offset) ? rb_utf8_str_new_cstr(name) : Qnil;
}

#define RECORD JitcoreAddressInfo
LAYOUT(address_layout, 0, OUT(library_name, library_name, load_name, LENGTH(library_name_len)),
       OUT(function_name, function_name, load_name, LENGTH(function_name_len)), NUMBER(function),
       NUMBER(function_size), OUT(safepoint, safepoint, load_safepoint, ));
#undef RECORD

static void store_slots(Scratch *scratch, const Field *field, VALUE value, void *record) {
    Check_Type(value, T_ARRAY);
    JitcoreStackMapEntry *entry = record;
    entry->slot_count = RARRAY_LEN(value);
    uint32_t *slots = scratch_array(scratch, entry->slot_count, sizeof *slots);
    for (size_t i = 0; i < entry->slot_count; i++) slots[i] = to_u32(RARRAY_AREF(value, i), field->name);
    entry->slots = slots;
}

#define RECORD JitcoreStackMapEntry
LAYOUT(entry_layout, 3, NUMBER(pc), NUMBER(frame_size), IN(slots, slots, store_slots, ));
#undef RECORD

static VALUE map_build(VALUE class, VALUE list) {
    (void)class;
    Scratch scratch;
    scratch_start(&scratch);
    size_t count;
    const JitcoreStackMapEntry *entries = to_records(&scratch, &entry_layout, list, &count);
    char *error;
    size_t size = jitcore_stack_map_build(entries, count, NULL, 0, &error);
    check(error);
    VALUE section = rb_str_new(NULL, (long)size);
    jitcore_stack_map_build(entries, count, RSTRING_PTR(section), size, &error);
    scratch_end(&scratch);
    check(error);
    return section;
}

static void dispose(Handle *handle, char **error) {
    (void)error;
    jitcore_stack_map_dispose(handle->pointer);
    xfree(handle->storage);
}

static VALUE map_create(VALUE class, VALUE format_name, VALUE section, VALUE base_address) {
    uint32_t format = to_constant(&stack_map_formats, format_name, "format");
    uint64_t base = to_u64(base_address, "base");
    Check_Type(section, T_STRING);
    Handle *handle;
    VALUE self = handle_new(class, &map_type, dispose, &handle);
    /* The map reads its bytes in place. */
    handle->size = RSTRING_LEN(section);
    handle->storage = xmalloc(handle->size);
    memcpy(handle->storage, RSTRING_PTR(section), handle->size);
    char *error;
    handle->pointer = jitcore_stack_map_new(format, handle->storage, handle->size, base, &error);
    check(error);
    return self;
}

static void unregister(Handle *handle, char **error) {
    (void)error;
    jitcore_stack_map_unregister(handle->storage);
}

static VALUE map_register(VALUE class, VALUE format_name, VALUE section, VALUE address, VALUE size) {
    uint32_t format = to_constant(&stack_map_formats, format_name, "format");
    uint64_t code = to_u64(address, "code"), code_size = to_u64(size, "code_size");
    Check_Type(section, T_STRING);
    Handle *handle;
    VALUE self = handle_new(class, &map_type, unregister, &handle);
    handle->size = RSTRING_LEN(section);
    char *error;
    handle->storage = jitcore_stack_map_register(format, RSTRING_PTR(section), handle->size, code, code_size, &error);
    check(error);
    handle->pointer = (void *)jitcore_stack_map_registered(handle->storage);
    return self;
}

static VALUE library_stack_maps(VALUE self) {
    Handle *library = handle_of(self, &library_type), *handle;
    VALUE maps = rb_ary_new();
    for (const JitcoreStackMap *map; (map = jitcore_library_stack_map(library->pointer, RARRAY_LEN(maps)));) {
        rb_ary_push(maps, handle_new(map_class, &map_type, NULL, &handle));
        handle_need(handle, library);
        handle->pointer = (void *)map;
    }
    return maps;
}

static const JitcoreStackMap *map_of(VALUE self) { return handle_of(self, &map_type)->pointer; }

static VALUE map_size(VALUE self) { return SIZET2NUM(jitcore_stack_map_count(map_of(self))); }

static VALUE enumerator_size(VALUE self, VALUE arguments, VALUE enumerator) {
    (void)arguments, (void)enumerator;
    return map_size(self);
}

static VALUE map_get(VALUE self, VALUE index) {
    JitcoreSafepoint safepoint;
    bool found = jitcore_stack_map_get(map_of(self), to_u64(index, "index"), &safepoint);
    return found ? safepoint_new(&safepoint, self) : Qnil;
}

static VALUE map_each(VALUE self) {
    RETURN_SIZED_ENUMERATOR(self, 0, NULL, enumerator_size);
    JitcoreSafepoint safepoint;
    for (size_t i = 0; jitcore_stack_map_get(map_of(self), i, &safepoint); i++) rb_yield(safepoint_new(&safepoint, self));
    return self;
}

static VALUE map_at(VALUE self, VALUE address) {
    JitcoreSafepoint safepoint;
    bool found = jitcore_stack_map_find(map_of(self), to_u64(address, "address"), &safepoint);
    return found ? safepoint_new(&safepoint, self) : Qnil;
}

static VALUE map_slot_addresses(VALUE self, VALUE address, VALUE frame_pointer) {
    JitcoreSafepoint safepoint;
    uint64_t fp = to_u64(frame_pointer, "fp");
    if (!jitcore_stack_map_find(map_of(self), to_u64(address, "address"), &safepoint)) return rb_ary_new();
    if (safepoint.kind != JITCORE_SAFEPOINT_WASMTIME) {
        rb_raise(error_class(JITCORE_ERROR_INVALID_ARGUMENT), "an LLVM map has roots, not slots");
    }
    return safepoint_slots(&safepoint, jitcore_safepoint_sp(&safepoint, fp));
}

static VALUE find_safepoint(VALUE self, VALUE address) {
    (void)self;
    JitcoreSafepoint safepoint;
    bool found = jitcore_find_safepoint(to_u64(address, "address"), &safepoint);
    return found ? safepoint_new(&safepoint, Qnil) : Qnil;
}

static VALUE find_address(VALUE self, VALUE address) {
    (void)self;
    JitcoreAddressInfo info;
    return jitcore_find_address(to_u64(address, "address"), &info) ? from_record(&address_layout, &info, NULL) : Qnil;
}

void init_stack_map(void) {
    map_class = define_handle_class("StackMap");
    init_safepoint(map_class);
    define_record(jitcore_module, "AddressInfo", &address_layout);
    rb_define_singleton_method(map_class, "build", map_build, 1);
    rb_define_private_method(rb_singleton_class(map_class), "create", map_create, 3);
    rb_define_private_method(rb_singleton_class(map_class), "create_registered", map_register, 4);
    rb_define_method(map_class, "size", map_size, 0);
    rb_define_method(map_class, "[]", map_get, 1);
    rb_define_method(map_class, "each", map_each, 0);
    rb_define_method(map_class, "at", map_at, 1);
    rb_define_method(map_class, "slot_addresses", map_slot_addresses, 2);
    rb_define_method(rb_const_get(jitcore_module, rb_intern("Library")), "stack_maps", library_stack_maps, 0);
    rb_define_singleton_method(jitcore_module, "find_safepoint", find_safepoint, 1);
    rb_define_singleton_method(jitcore_module, "find_address", find_address, 1);
}
