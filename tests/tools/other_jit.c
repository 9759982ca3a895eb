#include "other_jit.h"

struct Descriptor __jit_debug_descriptor = {1, 0, NULL, NULL};
__attribute__((noipa)) void __jit_debug_register_code(void) {}

struct Descriptor *other_jit_descriptor(void) { return &__jit_debug_descriptor; }

static void notify(uint32_t action, struct Listed *entry) {
    __jit_debug_descriptor.action = action, __jit_debug_descriptor.relevant = entry;
    __jit_debug_register_code();
}

struct Listed *other_jit_add(void) {
    struct Listed *entry = calloc(1, sizeof *entry);
    if ((entry->next = __jit_debug_descriptor.first)) entry->next->previous = entry;
    __jit_debug_descriptor.first = entry;
    notify(1, entry);
    return entry;
}

void other_jit_cycle(void) {
    struct Listed *entry = other_jit_add();
    if (entry->next) entry->next->previous = entry->previous;
    *(entry->previous ? &entry->previous->next : &__jit_debug_descriptor.first) = entry->next;
    notify(2, entry);
    free(entry);
}
