/* For LD_AUDIT: the dynamic loader finds no library that has LLVM in its name. */
#define _GNU_SOURCE
#include <link.h>
#include <string.h>

unsigned la_version(unsigned version) { return version; }

char *la_objsearch(const char *name, uintptr_t *cookie, unsigned step) {
    (void)cookie, (void)step;
    return strcasestr(basename(name), "llvm") ? NULL : (char *)name;
}
