#include "convert.h"

static const rb_data_type_t map_type = HANDLE_TYPE("StackMap");
static VALUE map_class;

FAMILY(stack_map_formats, JITCORE_STACK_MAP_, IS(JITCORE_STACK_MAP_WASMTIME), IS(JITCORE_STACK_MAP_LLVM));
FAMILY(safepoint_kinds, JITCORE_SAFEPOINT_, IS(JITCORE_SAFEPOINT_WASMTIME), IS(JITCORE_SAFEPOINT_LLVM));
FAMILY(root_kinds, JITCORE_ROOT_, IS(JITCORE_ROOT_REFERENCE), IS(JITCORE_ROOT_DERIVED), IS(JITCORE_ROOT_ALLOCA));
FAMILY(location_kinds, JITCORE_LOCATION_, IS(JITCORE_LOCATION_REGISTER), IS(JITCORE_LOCATION_DIRECT),
       IS(JITCORE_LOCATION_INDIRECT), IS(JITCORE_LOCATION_CONSTANT), IS(JITCORE_LOCATION_CONSTANT_INDEX));

static VALUE load_register(const Field *field, const void *record, const void *context) {
    VALUE number = load_unsigned(field, record, context);
    return number == INT2FIX(JITCORE_REGISTER_SP) ? ID2SYM(rb_intern("sp")) : number;
}

#define RECORD JitcorePlace
LAYOUT(place_layout, 0, CONSTANT(kind, location_kinds), OUT(dwarf_register, dwarf_register, load_register, ),
       NUMBER(offset));
#undef RECORD

#define RECORD JitcoreRoot
LAYOUT(root_layout, 0, NESTED(place, place_layout), NESTED(base, place_layout), NUMBER(width),
       CONSTANT(kind, root_kinds));
#undef RECORD

#define RECORD JitcoreLocation
LAYOUT(location_layout, 0, CONSTANT(kind, location_kinds), NUMBER(size), NUMBER(dwarf_register), NUMBER(value));
#undef RECORD

#define RECORD JitcoreStatepoint
LAYOUT(statepoint_layout, 0, NUMBER(calling_convention), NUMBER(flags), NUMBER(deopt_count), NUMBER(pair_count),
       NUMBER(alloca_count));
#undef RECORD

#define LOAD_LIST(name, type, list, layout)                                                \
    static VALUE name(const Field *field, const void *safepoint, const void *context) {    \
        (void)field;                                                                       \
        VALUE buffer;                                                                      \
        size_t count = list(safepoint, NULL, 0);                                           \
        type *items = ALLOCV_N(type, buffer, count);                                       \
        VALUE result = from_records(&layout, items, list(safepoint, items, count), context); \
        ALLOCV_END(buffer);                                                                \
        return result;                                                                     \
    }

LOAD_LIST(load_roots, JitcoreRoot, jitcore_safepoint_roots, root_layout)
LOAD_LIST(load_locations, JitcoreLocation, jitcore_safepoint_locations, location_layout)
LOAD_LIST(load_live_outs, JitcoreLocation, jitcore_safepoint_live_outs, location_layout)

static VALUE slots_from(const JitcoreSafepoint *safepoint, uint64_t sp) {
    VALUE buffer;
    size_t count = jitcore_safepoint_slots(safepoint, sp, NULL, 0);
    uint64_t *slots = ALLOCV_N(uint64_t, buffer, count);
    VALUE result = from_words(slots, jitcore_safepoint_slots(safepoint, sp, slots, count));
    ALLOCV_END(buffer);
    return result;
}

static VALUE load_slots(const Field *field, const void *safepoint, const void *context) {
    (void)field, (void)context;
    return slots_from(safepoint, 0);
}

static VALUE load_statepoint(const Field *field, const void *safepoint, const void *context) {
    (void)field;
    JitcoreStatepoint statepoint;
    if (!jitcore_safepoint_statepoint(safepoint, &statepoint)) return Qnil;
    return from_record(&statepoint_layout, &statepoint, context);
}

static VALUE load_frame_size(const Field *field, const void *record, const void *context) {
    if (PLACE(uint64_t, record, field->offset) == JITCORE_FRAME_SIZE_VARIABLE) return Qnil;
    return load_unsigned(field, record, context);
}

#define RECORD JitcoreSafepoint
LAYOUT(safepoint_layout, 0, NUMBER(address), OUT(frame_size, frame_size, load_frame_size, ), NUMBER(id),
       NUMBER(function), NUMBER(index), CONSTANT(kind, safepoint_kinds), OUT(roots, map, load_roots, ),
       OUT(slots, map, load_slots, ), OUT(locations, map, load_locations, ), OUT(live_outs, map, load_live_outs, ),
       OUT(statepoint, map, load_statepoint, ));
#undef RECORD

VALUE load_safepoint(const Field *field, const void *record, const void *context) {
    const JitcoreSafepoint *safepoint = &PLACE(JitcoreSafepoint, record, field->offset);
    return safepoint->map ? from_record(&safepoint_layout, safepoint, context) : Qnil;
}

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

static VALUE map_get(VALUE self, VALUE index) {
    JitcoreSafepoint safepoint;
    bool found = jitcore_stack_map_get(map_of(self), to_u64(index, "index"), &safepoint);
    return found ? from_record(&safepoint_layout, &safepoint, NULL) : Qnil;
}

static VALUE map_at(VALUE self, VALUE address) {
    JitcoreSafepoint safepoint;
    bool found = jitcore_stack_map_find(map_of(self), to_u64(address, "address"), &safepoint);
    return found ? from_record(&safepoint_layout, &safepoint, NULL) : Qnil;
}

static VALUE map_slot_addresses(VALUE self, VALUE address, VALUE frame_pointer) {
    JitcoreSafepoint safepoint;
    uint64_t fp = to_u64(frame_pointer, "fp");
    if (!jitcore_stack_map_find(map_of(self), to_u64(address, "address"), &safepoint)) return rb_ary_new();
    if (safepoint.kind != JITCORE_SAFEPOINT_WASMTIME) rb_raise(error_class, "an LLVM map has roots, not slots");
    return slots_from(&safepoint, jitcore_safepoint_sp(&safepoint, fp));
}

static VALUE find_safepoint(VALUE self, VALUE address) {
    (void)self;
    JitcoreSafepoint safepoint;
    bool found = jitcore_find_safepoint(to_u64(address, "address"), &safepoint);
    return found ? from_record(&safepoint_layout, &safepoint, NULL) : Qnil;
}

static VALUE find_address(VALUE self, VALUE address) {
    (void)self;
    JitcoreAddressInfo info;
    return jitcore_find_address(to_u64(address, "address"), &info) ? from_record(&address_layout, &info, NULL) : Qnil;
}

void init_stack_map(void) {
    map_class = define_handle_class("StackMap");
    define_record(map_class, "Place", &place_layout);
    define_record(map_class, "Root", &root_layout);
    define_record(map_class, "Location", &location_layout);
    define_record(map_class, "Statepoint", &statepoint_layout);
    define_record(jitcore_module, "Safepoint", &safepoint_layout);
    define_record(jitcore_module, "AddressInfo", &address_layout);
    rb_define_singleton_method(map_class, "build", map_build, 1);
    rb_define_private_method(rb_singleton_class(map_class), "create", map_create, 3);
    rb_define_private_method(rb_singleton_class(map_class), "create_registered", map_register, 4);
    rb_define_method(map_class, "size", map_size, 0);
    rb_define_method(map_class, "[]", map_get, 1);
    rb_define_method(map_class, "at", map_at, 1);
    rb_define_method(map_class, "slot_addresses", map_slot_addresses, 2);
    rb_define_method(rb_const_get(jitcore_module, rb_intern("Library")), "stack_maps", library_stack_maps, 0);
    rb_define_singleton_method(jitcore_module, "find_safepoint", find_safepoint, 1);
    rb_define_singleton_method(jitcore_module, "find_address", find_address, 1);
}
