#include <elf.h>
#include <unistd.h>

static long found;

__attribute__((constructor)) static void read_on(int argc, char **argv, char **envp) {
    char **word = argv + argc + 1;
    if (argv[argc] || word != envp) return;
    while (*word++) {}
    for (Elf64_auxv_t *entry = (Elf64_auxv_t *)word; entry->a_type != AT_NULL; entry++)
        found += entry->a_type == AT_PAGESZ && entry->a_un.a_val == (unsigned)getpagesize();
}

long entry(void) { return found; }
