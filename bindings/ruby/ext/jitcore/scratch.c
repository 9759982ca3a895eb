#include "scratch.h"

enum { CHUNK = 16 << 10, SHORT_STRING = 256 };

void scratch_start(Scratch *scratch) {
    scratch->next = (char *)scratch->first;
    scratch->end = scratch->next + sizeof scratch->first;
    scratch->chunk = 0;
    scratch->cache = Qnil;
    scratch->input_bytes = 0;
}

/* Older chunks are left to the collector. */
void scratch_end(Scratch *scratch) {
    if (scratch->chunk) rb_free_tmp_buffer(&scratch->chunk);
}

void *scratch_array(Scratch *scratch, size_t count, size_t size) {
    size_t bytes = (count * size + sizeof(VALUE) - 1) & -sizeof(VALUE);
    if (bytes > (size_t)(scratch->end - scratch->next)) {
        size_t room = bytes > CHUNK ? bytes : CHUNK;
        volatile VALUE previous = scratch->chunk;
        VALUE *chunk = rb_alloc_tmp_buffer(&scratch->chunk, (long)(sizeof(VALUE) + room));
        chunk[0] = previous;
        scratch->next = (char *)(chunk + 1);
        scratch->end = scratch->next + room;
    }
    void *array = scratch->next;
    scratch->next += bytes;
    return memset(array, 0, bytes);
}

void scratch_pin(Scratch *scratch, VALUE object) { *(VALUE *)scratch_array(scratch, 1, sizeof object) = object; }

static const char *copy(Scratch *scratch, VALUE string) {
    char *bytes = scratch_array(scratch, RSTRING_LEN(string) + 1, 1);
    return memcpy(bytes, RSTRING_PTR(string), RSTRING_LEN(string));
}

const void *scratch_bytes(Scratch *scratch, VALUE string, size_t *len) {
    Check_Type(string, T_STRING);
    *len = RSTRING_LEN(string);
    scratch->input_bytes += *len;
    if (*len <= SHORT_STRING) return copy(scratch, string);
    VALUE frozen = rb_str_new_frozen(string);
    scratch_pin(scratch, frozen);
    return RSTRING_PTR(frozen);
}

const char *scratch_text(Scratch *scratch, VALUE text) {
    if (SYMBOL_P(text)) text = rb_sym2str(text);
    Check_Type(text, T_STRING);
    if (memchr(RSTRING_PTR(text), 0, RSTRING_LEN(text))) {
        rb_raise(rb_eArgError, "%+" PRIsVALUE " contains a NUL byte", text);
    }
    return copy(scratch, text);
}
