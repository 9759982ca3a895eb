#define _GNU_SOURCE
#include <link.h>

extern char __data_start[], _end[];
long set = 1, zero[100];

static int holds(ElfW(Addr) start, ElfW(Addr) end, long *variable) {
    return start <= (ElfW(Addr))variable && (ElfW(Addr))(variable + 1) <= end;
}

static int count(struct dl_phdr_info *object, size_t size, void *found) {
    for (const ElfW(Phdr) *segment = object->dlpi_phdr; segment < object->dlpi_phdr + object->dlpi_phnum; segment++) {
        ElfW(Addr) start = object->dlpi_addr + segment->p_vaddr, end = start + segment->p_memsz;
        if (segment->p_type == PT_LOAD && segment->p_flags & PF_W)
            *(long *)found += holds(start, end, &set) + holds(start, end, &zero[99]);
    }
    return !size;
}

long entry(void) {
    ElfW(Addr) start = (ElfW(Addr))__data_start, end = (ElfW(Addr))_end;
    long found = 10 * (holds(start, end, &set) + holds(start, end, &zero[99])) + (end - start < 4096) * 100;
    dl_iterate_phdr(count, &found);
    return found;
}
