/* A PostgreSQL 15 module with one function, `heap_bytes() returns int8`. It needs none of the server's headers. */
#include <malloc.h>

/* The server refuses a module unless this says that both were configured alike. */
const void *Pg_magic_func(void) {
    static const struct {
        int size, version, most_arguments, most_index_keys, name_size, passes_float8_by_value;
        char abi[32];
    } magic = {sizeof magic, 1500, 100, 32, 64, 1, "PostgreSQL"};
    return &magic;
}

const int *pg_finfo_heap_bytes(void) {
    static const int calling_convention = 1;
    return &calling_convention;
}

/* What is allocated and not freed. It is exact only with malloc's per-thread cache off. */
size_t heap_bytes(void) {
    struct mallinfo2 heap = mallinfo2();
    return heap.uordblks + heap.hblkhd;
}
