/* Another JIT's side of GDB's interface. */
#pragma once
#include <stdint.h>
#include <stdlib.h>

struct Listed { struct Listed *next, *previous; const void *file; uint64_t size; };
struct Descriptor { uint32_t version, action; struct Listed *relevant, *first; };

struct Descriptor *other_jit_descriptor(void);
struct Listed *other_jit_add(void);
void other_jit_cycle(void);

/* Aborts if the links disagree. */
static inline int entries_in(const struct Descriptor *descriptor) {
    int count = 0;
    for (const struct Listed *entry = descriptor->first, *last = NULL; entry; last = entry, entry = entry->next, count++)
        if (entry->previous != last) abort();
    return count;
}
