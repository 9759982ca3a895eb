#include "safepoint.h"

static VALUE safepoint_class;

FAMILY(safepoint_kinds, JITCORE_SAFEPOINT_, IS(JITCORE_SAFEPOINT_WASMTIME), IS(JITCORE_SAFEPOINT_LLVM));
const rb_data_type_t map_type = HANDLE_TYPE("StackMap");

FAMILY(stack_map_formats, JITCORE_STACK_MAP_, IS(JITCORE_STACK_MAP_WASMTIME), IS(JITCORE_STACK_MAP_LLVM));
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

typedef struct {
    JitcoreSafepoint native;
    VALUE map;
} Safepoint;

static void mark(void *safepoint) { rb_gc_mark(((Safepoint *)safepoint)->map); }

static const rb_data_type_t safepoint_type = {
    .wrap_struct_name = "Jitcore::Safepoint",
    .function = {.dmark = mark, .dfree = RUBY_TYPED_DEFAULT_FREE},
    .flags = RUBY_TYPED_FREE_IMMEDIATELY | RUBY_TYPED_WB_PROTECTED,
};

VALUE safepoint_new(const JitcoreSafepoint *native, VALUE map) {
    Safepoint *safepoint;
    VALUE self = TypedData_Make_Struct(safepoint_class, Safepoint, &safepoint_type, safepoint);
    safepoint->native = *native;
    RB_OBJ_WRITE(self, &safepoint->map, map);
    return self;
}

VALUE load_safepoint(const Field *field, const void *record, const void *context) {
    (void)context;
    const JitcoreSafepoint *safepoint = &PLACE(JitcoreSafepoint, record, field->offset);
    return safepoint->map ? safepoint_new(safepoint, Qnil) : Qnil;
}

static const Safepoint *safepoint_of(VALUE self) { return rb_check_typeddata(self, &safepoint_type); }

/* Raises unless its map is still there. One that was found by address has no handle, so it is looked up again. */
static const JitcoreSafepoint *readable(VALUE self) {
    const Safepoint *it = safepoint_of(self);
    JitcoreSafepoint found;
    if (!NIL_P(it->map)) {
        handle_of(it->map, &map_type);
    } else if (!jitcore_find_safepoint(it->native.address, &found) || memcmp(&found, &it->native, sizeof found)) {
        rb_raise(error_class(JITCORE_ERROR_STALE), "the code of the safepoint at %#lx has been unloaded",
                 (unsigned long)it->native.address);
    }
    return &it->native;
}

static VALUE get_address(VALUE self) { return ULL2NUM(safepoint_of(self)->native.address); }
static VALUE get_id(VALUE self) { return ULL2NUM(safepoint_of(self)->native.id); }
static VALUE get_function(VALUE self) { return ULL2NUM(safepoint_of(self)->native.function); }
static VALUE get_index(VALUE self) { return ULL2NUM(safepoint_of(self)->native.index); }
static VALUE get_kind(VALUE self) { return from_constant(&safepoint_kinds, safepoint_of(self)->native.kind); }

static VALUE get_frame_size(VALUE self) {
    uint64_t size = safepoint_of(self)->native.frame_size;
    return size == JITCORE_FRAME_SIZE_VARIABLE ? Qnil : ULL2NUM(size);
}

/* Most lists fit at the first try. */
enum { FEW = 16 };

#define LIST_METHOD(name, type, layout)                                     \
    static VALUE get_##name(VALUE self) {                                   \
        const JitcoreSafepoint *safepoint = readable(self);                 \
        type few[FEW];                                                      \
        size_t count = jitcore_safepoint_##name(safepoint, few, FEW);       \
        if (count <= FEW) return from_records(&layout, few, count, NULL);   \
        VALUE buffer;                                                       \
        type *items = ALLOCV_N(type, buffer, count);                        \
        jitcore_safepoint_##name(safepoint, items, count);                  \
        VALUE result = from_records(&layout, items, count, NULL);           \
        ALLOCV_END(buffer);                                                 \
        return result;                                                      \
    }

LIST_METHOD(roots, JitcoreRoot, root_layout)
LIST_METHOD(locations, JitcoreLocation, location_layout)
LIST_METHOD(live_outs, JitcoreLocation, location_layout)

VALUE safepoint_slots(const JitcoreSafepoint *safepoint, uint64_t sp) {
    uint64_t few[FEW];
    size_t count = jitcore_safepoint_slots(safepoint, sp, few, FEW);
    if (count <= FEW) return from_words(few, count);
    VALUE buffer;
    uint64_t *slots = ALLOCV_N(uint64_t, buffer, count);
    VALUE result = from_words(slots, jitcore_safepoint_slots(safepoint, sp, slots, count));
    ALLOCV_END(buffer);
    return result;
}

static VALUE get_slots(VALUE self) { return safepoint_slots(readable(self), 0); }

static VALUE get_statepoint(VALUE self) {
    JitcoreStatepoint statepoint;
    if (!jitcore_safepoint_statepoint(readable(self), &statepoint)) return Qnil;
    return from_record(&statepoint_layout, &statepoint, NULL);
}

static VALUE is_equal(VALUE self, VALUE other) {
    if (!rb_typeddata_is_kind_of(other, &safepoint_type)) return Qfalse;
    return memcmp(&safepoint_of(self)->native, &safepoint_of(other)->native, sizeof(JitcoreSafepoint)) ? Qfalse : Qtrue;
}

void init_safepoint(VALUE map_class) {
    define_record(map_class, "Place", &place_layout);
    define_record(map_class, "Root", &root_layout);
    define_record(map_class, "Location", &location_layout);
    define_record(map_class, "Statepoint", &statepoint_layout);
    safepoint_class = rb_define_class_under(jitcore_module, "Safepoint", rb_cObject);
    rb_undef_alloc_func(safepoint_class);
    rb_define_method(safepoint_class, "address", get_address, 0);
    rb_define_method(safepoint_class, "frame_size", get_frame_size, 0);
    rb_define_method(safepoint_class, "id", get_id, 0);
    rb_define_method(safepoint_class, "function", get_function, 0);
    rb_define_method(safepoint_class, "index", get_index, 0);
    rb_define_method(safepoint_class, "kind", get_kind, 0);
    rb_define_method(safepoint_class, "roots", get_roots, 0);
    rb_define_method(safepoint_class, "slots", get_slots, 0);
    rb_define_method(safepoint_class, "locations", get_locations, 0);
    rb_define_method(safepoint_class, "live_outs", get_live_outs, 0);
    rb_define_method(safepoint_class, "statepoint", get_statepoint, 0);
    rb_define_method(safepoint_class, "==", is_equal, 1);
}
