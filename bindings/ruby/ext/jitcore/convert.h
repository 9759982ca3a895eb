/* Hashes to the header's structs, and its structs to Ruby Structs, from a description of their fields.
 *
 * Short of raising, no conversion runs Ruby code. So no other thread can close a handle in the middle of one. */
#pragma once

#include <stddef.h>

#include "handle.h"
#include "scratch.h"

#define COUNT(array) (sizeof(array) / sizeof *(array))

uint64_t to_u64(VALUE number, const char *what);
/* Signed or unsigned. */
uint64_t to_word(VALUE number, const char *what);
uint32_t to_u32(VALUE number, const char *what);

/* A family of constants. In Ruby, each is the Symbol of its name in lower case, less the prefix. */
typedef struct {
    const char *name;
    uint32_t value;
    VALUE symbol;
} Constant;

typedef struct {
    const char *prefix;
    Constant *constants;
    size_t count;
} Family;

#define IS(constant) {#constant, constant, 0}
#define FAMILY(family, prefix, ...)                       \
    static Constant family##_constants[] = {__VA_ARGS__}; \
    Family family = {#prefix, family##_constants, COUNT(family##_constants)}

uint32_t to_constant(Family *family, VALUE symbol, const char *what);
VALUE from_constant(Family *family, uint32_t value);

extern Family debugger_modes, perf_outputs;

typedef struct Field Field;
typedef void Store(Scratch *scratch, const Field *field, VALUE value, void *record);
typedef VALUE Load(const Field *field, const void *record, const void *context);

struct Field {
    const char *name;
    Store *store;
    Load *load;
    size_t offset, width;
    /* Of the field that has this one's length. */
    size_t length_offset;
    /* A `Family` or a `Layout`. */
    void *detail;
    VALUE symbol;
};

typedef struct {
    size_t size;
    /* The first `required` fields have no default. */
    size_t required;
    Field *fields;
    size_t count;
    VALUE class;
} Layout;

Store store_unsigned, store_signed, store_constant, store_flags, store_text, store_bytes, store_array;
Load load_unsigned, load_signed, load_bool, load_double, load_constant, load_text, load_record;

/* These describe a field of the struct that `RECORD` is defined as. */
#define MEMBER(member) (((RECORD *)0)->member)
#define AT(member) .offset = offsetof(RECORD, member), .width = sizeof MEMBER(member)
#define IN(key, member, function, ...) {.name = #key, AT(member), .store = function, __VA_ARGS__}
#define OUT(key, member, function, ...) {.name = #key, AT(member), .load = function, __VA_ARGS__}
#define LENGTH(member) .length_offset = offsetof(RECORD, member)
#define NUMBER(member)                                                                             \
    IN(member, member, _Generic(MEMBER(member), int64_t: store_signed, default: store_unsigned),   \
       .load = _Generic(MEMBER(member), int64_t: load_signed, double: load_double, default: load_unsigned))
#define FLAG(member) OUT(member, member, load_bool, )
#define CONSTANT(member, family) IN(member, member, store_constant, .load = load_constant, .detail = &family)
#define FLAGS(member, family) IN(member, member, store_flags, .detail = &family)
#define TEXT(member) IN(member, member, store_text, .load = load_text)
#define BYTES(member, length) IN(member, member, store_bytes, LENGTH(length))
#define ARRAY(member, length, layout) IN(member, member, store_array, LENGTH(length), .detail = &layout)
#define NESTED(member, layout) OUT(member, member, load_record, .detail = &layout)

#define LAYOUT(layout, required, ...)                 \
    static Field layout##_fields[] = {__VA_ARGS__};   \
    static Layout layout = {sizeof(RECORD), required, layout##_fields, COUNT(layout##_fields), 0}

#define PLACE(type, record, offset) (*(type *)((char *)(record) + (offset)))

/* Fills in a zeroed struct. A nil value leaves the default, and an unknown key is an error. */
void to_record(Scratch *scratch, Layout *layout, VALUE hash, void *record);
void *to_records(Scratch *scratch, Layout *layout, VALUE array, size_t *count);

/* Defines the Struct that `from_record` makes. */
void define_record(VALUE outer, const char *name, Layout *layout);
VALUE from_record(const Layout *layout, const void *record, const void *context);
VALUE from_records(const Layout *layout, const void *records, size_t count, const void *context);
VALUE from_words(const uint64_t *words, size_t count);
