#include "convert.h"

FAMILY(debugger_modes, JITCORE_DEBUGGER_, IS(JITCORE_DEBUGGER_AUTO), IS(JITCORE_DEBUGGER_ALWAYS),
       IS(JITCORE_DEBUGGER_NEVER));
FAMILY(perf_outputs, JITCORE_PERF_, IS(JITCORE_PERF_MAP), IS(JITCORE_PERF_JITDUMP));

#include <ruby/encoding.h>

static uint64_t to_integer(VALUE number, bool may_be_negative, uint64_t most, const char *what) {
    if (!RB_INTEGER_TYPE_P(number)) {
        rb_raise(rb_eTypeError, "%s must be an Integer, not %s", what, rb_obj_classname(number));
    }
    uint64_t magnitude;
    int sign;
    if (FIXNUM_P(number)) magnitude = labs(FIX2LONG(number)), sign = FIX2LONG(number) < 0 ? -1 : 1;
    else sign = rb_integer_pack(number, &magnitude, 1, sizeof magnitude, 0, INTEGER_PACK_NATIVE_BYTE_ORDER);
    if (sign == 1 && magnitude <= most) return magnitude;
    if (sign == -1 && may_be_negative && magnitude <= 1ull << 63) return -magnitude;
    rb_raise(rb_eRangeError, "%s is out of range: %" PRIsVALUE, what, number);
}

uint64_t to_u64(VALUE number, const char *what) { return to_integer(number, false, UINT64_MAX, what); }
uint64_t to_word(VALUE number, const char *what) { return to_integer(number, true, UINT64_MAX, what); }
uint32_t to_u32(VALUE number, const char *what) { return (uint32_t)to_integer(number, false, UINT32_MAX, what); }

static VALUE constant_symbol(const Family *family, Constant *constant) {
    if (!constant->symbol) {
        VALUE name = rb_usascii_str_new_cstr(constant->name + strlen(family->prefix));
        for (char *letter = RSTRING_PTR(name); *letter; letter++) *letter = (char)rb_tolower(*letter);
        constant->symbol = ID2SYM(rb_intern_str(name));
    }
    return constant->symbol;
}

uint32_t to_constant(Family *family, VALUE symbol, const char *what) {
    for (size_t i = 0; i < family->count; i++) {
        if (constant_symbol(family, &family->constants[i]) == symbol) return family->constants[i].value;
    }
    VALUE known = rb_ary_new();
    for (size_t i = 0; i < family->count; i++) rb_ary_push(known, family->constants[i].symbol);
    rb_raise(rb_eArgError, "%s is %+" PRIsVALUE ", not one of %+" PRIsVALUE, what, symbol, known);
}

VALUE from_constant(Family *family, uint32_t value) {
    for (size_t i = 0; i < family->count; i++) {
        if (family->constants[i].value == value) return constant_symbol(family, &family->constants[i]);
    }
    return UINT2NUM(value);
}

void store_unsigned(Scratch *scratch, const Field *field, VALUE value, void *record) {
    (void)scratch;
    if (field->width == sizeof(uint64_t)) PLACE(uint64_t, record, field->offset) = to_u64(value, field->name);
    else PLACE(uint32_t, record, field->offset) = to_u32(value, field->name);
}

void store_signed(Scratch *scratch, const Field *field, VALUE value, void *record) {
    (void)scratch;
    PLACE(int64_t, record, field->offset) = (int64_t)to_integer(value, true, INT64_MAX, field->name);
}

void store_constant(Scratch *scratch, const Field *field, VALUE value, void *record) {
    (void)scratch;
    PLACE(uint32_t, record, field->offset) = to_constant(field->detail, value, field->name);
}

/* One Symbol, or an Array of them. */
void store_flags(Scratch *scratch, const Field *field, VALUE value, void *record) {
    (void)scratch;
    VALUE flags = RB_TYPE_P(value, T_ARRAY) ? value : rb_ary_new_from_args(1, value);
    for (long i = 0; i < RARRAY_LEN(flags); i++) {
        PLACE(uint32_t, record, field->offset) |= to_constant(field->detail, RARRAY_AREF(flags, i), field->name);
    }
}

void store_text(Scratch *scratch, const Field *field, VALUE value, void *record) {
    PLACE(const char *, record, field->offset) = scratch_text(scratch, value);
}

void store_bytes(Scratch *scratch, const Field *field, VALUE value, void *record) {
    size_t *len = &PLACE(size_t, record, field->length_offset);
    PLACE(const void *, record, field->offset) = scratch_bytes(scratch, value, len);
}

void store_array(Scratch *scratch, const Field *field, VALUE value, void *record) {
    size_t *count = &PLACE(size_t, record, field->length_offset);
    PLACE(void *, record, field->offset) = to_records(scratch, field->detail, value, count);
}

#define LOAD(name, expression)                                                \
    VALUE name(const Field *field, const void *record, const void *context) { \
        const void *at = (const char *)record + field->offset;                \
        (void)context;                                                        \
        return expression;                                                    \
    }

static uint64_t read_unsigned(const void *at, size_t width) {
    switch (width) {
    case 1: return *(const uint8_t *)at;
    case 2: return *(const uint16_t *)at;
    case 4: return *(const uint32_t *)at;
    default: return *(const uint64_t *)at;
    }
}

LOAD(load_unsigned, ULL2NUM(read_unsigned(at, field->width)))
LOAD(load_signed, LL2NUM(*(const int64_t *)at))
LOAD(load_bool, *(const bool *)at ? Qtrue : Qfalse)
LOAD(load_double, DBL2NUM(*(const double *)at))
LOAD(load_constant, from_constant(field->detail, *(const uint32_t *)at))
LOAD(load_text, *(char *const *)at ? rb_utf8_str_new_cstr(*(char *const *)at) : Qnil)
LOAD(load_record, from_record(field->detail, at, context))

static VALUE field_symbol(Field *field) {
    if (!field->symbol) field->symbol = ID2SYM(rb_intern(field->name));
    return field->symbol;
}

typedef struct {
    Scratch *scratch;
    Layout *layout;
    void *record;
    uint64_t given;
} Filling;

static int fill_field(VALUE key, VALUE value, VALUE data) {
    Filling *filling = (Filling *)data;
    for (size_t i = 0; i < filling->layout->count; i++) {
        Field *field = &filling->layout->fields[i];
        if (field_symbol(field) != key) continue;
        if (NIL_P(value)) return ST_CONTINUE;
        field->store(filling->scratch, field, value, filling->record);
        filling->given |= 1ull << i;
        return ST_CONTINUE;
    }
    rb_raise(rb_eArgError, "unknown keyword: %+" PRIsVALUE, key);
}

void to_record(Scratch *scratch, Layout *layout, VALUE hash, void *record) {
    Check_Type(hash, T_HASH);
    Filling filling = {scratch, layout, record, 0};
    rb_hash_foreach(hash, fill_field, (VALUE)&filling);
    for (size_t i = 0; i < layout->required; i++) {
        if (!(filling.given >> i & 1)) rb_raise(rb_eArgError, "missing keyword: :%s", layout->fields[i].name);
    }
}

void *to_records(Scratch *scratch, Layout *layout, VALUE array, size_t *count) {
    Check_Type(array, T_ARRAY);
    *count = RARRAY_LEN(array);
    char *records = scratch_array(scratch, *count, layout->size);
    for (size_t i = 0; i < *count; i++) to_record(scratch, layout, RARRAY_AREF(array, i), records + i * layout->size);
    return records;
}

void define_record(VALUE outer, const char *name, Layout *layout) {
    VALUE members = rb_ary_new();
    for (size_t i = 0; i < layout->count; i++) rb_ary_push(members, field_symbol(&layout->fields[i]));
    layout->class = rb_apply(rb_cStruct, rb_intern("new"), members);
    rb_gc_register_mark_object(layout->class);
    rb_define_const(outer, name, layout->class);
}

VALUE from_record(const Layout *layout, const void *record, const void *context) {
    VALUE result = rb_struct_alloc_noinit(layout->class);
    for (size_t i = 0; i < layout->count; i++) {
        const Field *field = &layout->fields[i];
        RSTRUCT_SET(result, (int)i, field->load(field, record, context));
    }
    return result;
}

VALUE from_records(const Layout *layout, const void *records, size_t count, const void *context) {
    VALUE array = rb_ary_new_capa((long)count);
    for (size_t i = 0; i < count; i++) {
        rb_ary_push(array, from_record(layout, (const char *)records + i * layout->size, context));
    }
    return array;
}

VALUE from_words(const uint64_t *words, size_t count) {
    VALUE array = rb_ary_new_capa((long)count);
    for (size_t i = 0; i < count; i++) rb_ary_push(array, ULL2NUM(words[i]));
    return array;
}
