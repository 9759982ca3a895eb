/* Memory for one call's arguments. The collector scans it as it does the stack, so an object that is stored there
 * neither dies nor moves. After a raise, the collector frees it. */
#pragma once

#include <ruby.h>

typedef struct {
    char *next, *end;
    /* The newest chunk, whose first word is the one before it. */
    volatile VALUE chunk;
    /* The cache that blocks, stubs and owners must belong to. */
    VALUE cache;
    /* The total length of the byte strings taken. */
    size_t input_bytes;
    VALUE first[128];
} Scratch;

void scratch_start(Scratch *scratch);
void scratch_end(Scratch *scratch);

/* Zeroed. */
void *scratch_array(Scratch *scratch, size_t count, size_t size);

void scratch_pin(Scratch *scratch, VALUE object);

/* A String's bytes, which stay as they are whatever other threads do to it. */
const void *scratch_bytes(Scratch *scratch, VALUE string, size_t *len);

/* A String or a Symbol, NUL-terminated. */
const char *scratch_text(Scratch *scratch, VALUE text);
